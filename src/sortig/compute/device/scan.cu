// Exclusive prefix sums: each block sums its stretch, then scans it from the sum of the stretches before.

typedef long long i64;

constexpr int THREADS = 256;
constexpr unsigned ALL_LANES = 0xffffffffu;

// Returns the sum over the threads before this one, and sets `total` to that over all.
__device__ inline i64 sum_before(i64 value, i64& total) {
    __shared__ i64 warp_sums[THREADS / 32];
    int lane = threadIdx.x & 31, warp = threadIdx.x >> 5;
    i64 sum = value;
    for (int distance = 1; distance < 32; distance *= 2) {
        i64 lower = __shfl_up_sync(ALL_LANES, sum, distance);
        if (lane >= distance) sum += lower;
    }
    __syncthreads();
    if (lane == 31) warp_sums[warp] = sum;
    __syncthreads();
    total = 0;
    for (int other = 0; other < THREADS / 32; other++) {
        if (other < warp) sum += warp_sums[other];
        total += warp_sums[other];
    }
    return sum - value;
}

template <typename Count>
__device__ inline i64 sum_range(const Count* counts, i64 start, i64 stop) {
    i64 sum = 0, total;
    for (i64 i = start + threadIdx.x; i < stop; i += THREADS) sum += counts[i];
    sum_before(sum, total);
    return total;
}

template <typename Count>
__device__ inline void scan_stretch(const Count* counts, i64 size, i64 stretch, const i64* totals, i64* sums) {
    i64 running = sum_range(totals, 0, blockIdx.x), stop = min((blockIdx.x + 1) * stretch, size);
    for (i64 start = blockIdx.x * stretch; start < stop; start += THREADS) {
        i64 i = start + threadIdx.x, total, before = sum_before(i < stop ? (i64)counts[i] : 0, total);
        if (i < stop) sums[i] = running + before;
        running += total;
    }
    if (blockIdx.x == gridDim.x - 1 && threadIdx.x == 0) sums[size] = running;
}

#define SCAN(dtype, Count)                                                                                \
    extern "C" __global__ void sum_##dtype(const Count* counts, i64 size, i64 stretch, i64* totals) {     \
        i64 total = sum_range(counts, blockIdx.x * stretch, min((blockIdx.x + 1) * stretch, size));       \
        if (threadIdx.x == 0) totals[blockIdx.x] = total;                                                 \
    }                                                                                                     \
    extern "C" __global__ void scan_##dtype(const Count* counts, i64 size, i64 stretch, const i64* totals, \
                                            i64* sums) {                                                  \
        scan_stretch(counts, size, stretch, totals, sums);                                                \
    }
SCAN(int8, signed char)
SCAN(uint8, unsigned char)
SCAN(int16, short)
SCAN(uint16, unsigned short)
SCAN(int32, int)
SCAN(uint32, unsigned)
SCAN(int64, i64)
SCAN(uint64, i64)
