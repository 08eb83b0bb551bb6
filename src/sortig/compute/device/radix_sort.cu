// A stable radix sort of 64-bit keys, 8 bits a pass, that reads and writes each key once in a pass:
// the "Onesweep" method of Adinets and Merrill (2022). Its twin is cpu_sort.py.

typedef unsigned u32;
typedef unsigned long long u64;
typedef long long i64;

constexpr int THREADS = 256, KEYS_PER_THREAD = 16;  // as in gpu.py
constexpr int BLOCKS_PER_SM = 3;
constexpr int DIGITS = 256;
constexpr int WARPS = THREADS / 32;
constexpr int TILE = THREADS * KEYS_PER_THREAD;
constexpr u32 ALL_LANES = 0xffffffffu;

// A tile publishes each digit's count twice: its own at once, then that of all tiles up to it.
constexpr u32 OWN = 1u << 30, RUNNING = 1u << 31, COUNT = OWN - 1;

__device__ inline u32 digit_of(u64 key, int shift) { return (u32)(key >> shift) & (DIGITS - 1); }

extern "C" __global__ void count_digits(const u64* keys, i64 size, i64 low_bit, i64 passes, u32* totals) {
    __shared__ u32 counts[8 * DIGITS];
    for (int i = threadIdx.x; i < 8 * DIGITS; i += blockDim.x) counts[i] = 0;
    __syncthreads();
    for (i64 i = (i64)blockIdx.x * blockDim.x + threadIdx.x; i < size; i += (i64)gridDim.x * blockDim.x) {
        u64 key = keys[i] >> low_bit;
#pragma unroll
        for (int pass = 0; pass < 8; pass++)
            if (pass < passes) atomicAdd(&counts[pass * DIGITS + digit_of(key, 8 * pass)], 1);
    }
    __syncthreads();
    for (int i = threadIdx.x; i < passes * DIGITS; i += blockDim.x)
        if (counts[i]) atomicAdd(&totals[i], counts[i]);
}

// The sum of `value` over the threads before this one.
__device__ inline u32 sum_before(u32 value, u32* warp_sums) {
    int lane = threadIdx.x & 31, warp = threadIdx.x >> 5;
    u32 sum = value;
    for (int distance = 1; distance < 32; distance *= 2) {
        u32 lower = __shfl_up_sync(ALL_LANES, sum, distance);
        if (lane >= distance) sum += lower;
    }
    if (lane == 31) warp_sums[warp] = sum;
    __syncthreads();
    for (int before = 0; before < warp; before++) sum += warp_sums[before];
    return sum - value;
}

// Eight votes are quicker than __match_any_sync, whose time grows with the distinct values.
__device__ inline u32 lanes_with(u32 digit) {
    u32 lanes = ALL_LANES;
#pragma unroll
    for (int bit = 0; bit < 8; bit++) {
        bool set = digit & (1 << bit);
        u32 votes = __ballot_sync(ALL_LANES, set);
        lanes &= set ? votes : ~votes;
    }
    return lanes;
}

// `status` is zeroed: DIGITS words for each tile, then the number of tiles started.
template <typename Value, bool HAS_VALUES>
__device__ inline void sort_pass(const u64* __restrict__ keys_in, u64* __restrict__ keys_out,
                                 const Value* __restrict__ values_in, Value* __restrict__ values_out,
                                 u32 size, int shift, const u32* totals, volatile u32* status) {
    __shared__ u64 staged[TILE];
    __shared__ u32 cursors[WARPS][DIGITS], destinations[DIGITS], warp_sums[2][WARPS], ticket;
    const int thread = threadIdx.x, lane = thread & 31, warp = thread >> 5;
    const bool owns_digit = thread < DIGITS;

    // Tiles are numbered as they start, so a tile only ever waits for one that is running.
    if (thread == 0) ticket = atomicAdd((u32*)status + (u64)gridDim.x * DIGITS, 1);
    for (int digit = lane; digit < DIGITS; digit += 32) cursors[warp][digit] = 0;
    __syncthreads();
    const u32 tile = ticket, filled = min(size - tile * TILE, (u32)TILE);
    const u32 first = warp * 32 * KEYS_PER_THREAD + lane;
    keys_in += tile * TILE;

    // The last tile is padded with keys that sort last.
    u64 keys[KEYS_PER_THREAD];
#pragma unroll
    for (int i = 0; i < KEYS_PER_THREAD; i++) keys[i] = first + 32 * i < filled ? keys_in[first + 32 * i] : ~0ull;
#pragma unroll
    for (int i = 0; i < KEYS_PER_THREAD; i++) atomicAdd(&cursors[warp][digit_of(keys[i], shift)], 1);
    __syncthreads();

    u32 count = 0;
    if (owns_digit) {
        for (int w = 0; w < WARPS; w++) count += cursors[w][thread];
        if (tile > 0) status[(u64)tile * DIGITS + thread] = OWN | count;
    }
    const u32 start_in_tile = sum_before(count, warp_sums[0]);
    u32 start_in_output = tile == 0 ? sum_before(owns_digit ? totals[thread] : 0, warp_sums[1]) : 0;
    if (owns_digit) {
        u32 cursor = start_in_tile;
        for (int w = 0; w < WARPS; w++) {
            u32 in_warp = cursors[w][thread];
            cursors[w][thread] = cursor;
            cursor += in_warp;
        }
    }
    __syncthreads();

    u32 places[KEYS_PER_THREAD];
#pragma unroll
    for (int i = 0; i < KEYS_PER_THREAD; i++) {
        u32 digit = digit_of(keys[i], shift), lanes = lanes_with(digit), cursor = 0;
        int leader = 31 - __clz(lanes), rank = __popc(lanes & ((1u << lane) - 1));
        if (lane == leader) cursor = atomicAdd(&cursors[warp][digit], rank + 1);
        places[i] = __shfl_sync(ALL_LANES, cursor, leader) + rank;
        staged[places[i]] = keys[i];
    }

    // Loaded here, so that they arrive during the look back.
    Value values[KEYS_PER_THREAD];
    if (HAS_VALUES) {
#pragma unroll
        for (int i = 0; i < KEYS_PER_THREAD; i++)
            if (first + 32 * i < filled) values[i] = values_in[tile * TILE + first + 32 * i];
    }

    if (owns_digit) {
        for (u32 before = tile; before-- > 0;) {
            u32 seen;
            do seen = status[(u64)before * DIGITS + thread];
            while (seen == 0);
            start_in_output += seen & COUNT;
            if (seen & RUNNING) break;
        }
        status[(u64)tile * DIGITS + thread] = RUNNING | (start_in_output + count);
        destinations[thread] = start_in_output - start_in_tile;
    }
    __syncthreads();

    u32 targets[KEYS_PER_THREAD];
#pragma unroll
    for (int i = 0; i < KEYS_PER_THREAD; i++) {
        u32 place = i * THREADS + thread;
        u64 key = staged[place];
        targets[i] = destinations[digit_of(key, shift)] + place;
        if (place < filled) keys_out[targets[i]] = key;
    }
    if (HAS_VALUES) {
        Value* staged_values = (Value*)staged;
        __syncthreads();
#pragma unroll
        for (int i = 0; i < KEYS_PER_THREAD; i++) staged_values[places[i]] = values[i];
        __syncthreads();
#pragma unroll
        for (int i = 0; i < KEYS_PER_THREAD; i++)
            if (i * THREADS + thread < filled) values_out[targets[i]] = staged_values[i * THREADS + thread];
    }
}

#define SORT_PASS(name, Value, HAS_VALUES)                                                           \
    extern "C" __global__ __launch_bounds__(THREADS, BLOCKS_PER_SM) void name(                       \
        const u64* keys_in, u64* keys_out, const Value* values_in, Value* values_out, i64 size,      \
        i64 shift, const u32* totals, u32* status) {                                                 \
        sort_pass<Value, HAS_VALUES>(keys_in, keys_out, values_in, values_out, size, shift, totals,  \
                                     status);                                                        \
    }
SORT_PASS(sort_pass_0, u32, false)
SORT_PASS(sort_pass_4, u32, true)
SORT_PASS(sort_pass_8, u64, true)
