// CUB's SortPairs behind a C function, for sort_rate.py. Null `scratch` asks for its size.
#include <cub/device/device_radix_sort.cuh>

extern "C" size_t sort_pairs(void* scratch, size_t scratch_bytes, unsigned long long* keys,
                             unsigned long long* sorted_keys, unsigned* values, unsigned* sorted_values,
                             int size, int low_bit) {
    cudaError_t status = cub::DeviceRadixSort::SortPairs(scratch, scratch_bytes, keys, sorted_keys, values,
                                                         sorted_values, size, low_bit, 64);
    return status == cudaSuccess ? scratch_bytes : 0;
}
