// A stable radix sort of dense rows, a byte at a time. A block takes one tile of one row.
#pragma once

#include "operands.cuh"

namespace rl::gpu {

constexpr int kDigits = 256, kEach = 8, kWarp = 32;  // as in rushlight/cuda/_sorting.py
static_assert(kDigits == kThreads);

// Of an unsigned key in the order of the values. The zeros are equal, and NaN is above everything.
template <class T, class V, class Bits, bool kDescending>
RL_INLINE int digit_of(T value, int shift) {
  constexpr Bits kSign = Bits(1) << (8 * sizeof(Bits) - 1);
  Bits key = std::bit_cast<Bits>(value);
  if constexpr (Floating<V>) {
    const V number = convert<V>(value);
    key = number != number ? ~Bits(0) : number == 0 ? kSign : key & kSign ? ~key : key | kSign;
  } else if constexpr (std::is_signed_v<T>) {
    key ^= kSign;
  }
  return Bits(kDescending ? ~key : key) >> shift & (kDigits - 1);
}

// Each warp has a stretch of the tile, and goes along it in turns.
struct Tile {
  int64_t row_start, first, length, tiles, counters;

  RL_INLINE explicit Tile(int64_t row_length) : length(row_length) {
    tiles = (length + kThreads * kEach - 1) / (kThreads * kEach);
    const int64_t row = blockIdx.x / uint32_t(tiles), tile = blockIdx.x % uint32_t(tiles);
    row_start = row * length;
    first = (tile * kThreads + threadIdx.x / kWarp * kWarp) * kEach + threadIdx.x % kWarp;
    counters = row * kDigits * tiles + tile;
  }
  RL_INLINE int64_t position(int turn) const { return first + turn * kWarp; }
  RL_INLINE bool has(int turn) const { return position(turn) < length; }
  // A row's counters are ordered by digit and then by tile, as its elements will be.
  RL_INLINE int64_t own_counter() const { return counters + threadIdx.x * tiles; }
};

// Words: counters, values, the rows' length, the digit's shift.
template <class T, class V, class Bits, bool kDescending, class Given>
RL_INLINE void count_digits(const Given& given) {
  __shared__ int counts[kDigits];
  const Tile tile(given.integer(2));
  const T* const values = given.template word<T*>(1) + tile.row_start;
  counts[threadIdx.x] = 0;
  __syncthreads();
#pragma unroll
  for (int turn = 0; turn < kEach; ++turn) {
    if (!tile.has(turn)) break;
    const T value = values[tile.position(turn)];
    atomicAdd(&counts[digit_of<T, V, Bits, kDescending>(value, int(given.integer(3)))], 1);
  }
  __syncthreads();
  given.template word<int64_t*>(0)[tile.own_counter()] = counts[threadIdx.x];
}

// Words: values and indices to write, those to read, the running sums of each row's counters, the
// rows' length, the digit's shift. The first pass reads no indices.
template <class T, class V, class Bits, bool kDescending, class Given>
RL_INLINE void move_by_digit(const Given& given) {
  __shared__ int counts[kThreads / kWarp][kDigits];
  __shared__ int64_t starts[kDigits];
  const Tile tile(given.integer(5));
  const int shift = int(given.integer(6)), warp = threadIdx.x / kWarp, lane = threadIdx.x % kWarp;
  T values[kEach];
  int digits[kEach], ranks[kEach];
#pragma unroll
  for (int turn = 0; turn < kEach; ++turn) {
    const int64_t position = lesser(tile.position(turn), tile.length - 1);
    values[turn] = given.template word<T*>(2)[tile.row_start + position];
  }
  for (auto& of_warp : counts) of_warp[threadIdx.x] = 0;
  __syncthreads();

  // Ranks among the warp's elements with the same digit.
#pragma unroll
  for (int turn = 0; turn < kEach; ++turn) {
    const int digit = digits[turn] = digit_of<T, V, Bits, kDescending>(values[turn], shift);
    const uint32_t peers = __match_any_sync(~0u, tile.has(turn) ? digit : -1);
    const int earlier = __popc(peers & ((1u << lane) - 1));
    ranks[turn] = counts[warp][digit] + earlier;
    __syncwarp();
    if (earlier == 0 && tile.has(turn)) counts[warp][digit] += __popc(peers);
    __syncwarp();
  }
  __syncthreads();

  int total = 0;
  for (auto& of_warp : counts) {
    const int own = of_warp[threadIdx.x];
    of_warp[threadIdx.x] = total;
    total += own;
  }
  starts[threadIdx.x] = given.template word<int64_t*>(4)[tile.own_counter()] - total;
  __syncthreads();

#pragma unroll
  for (int turn = 0; turn < kEach; ++turn) {
    if (!tile.has(turn)) break;
    const int64_t from = tile.position(turn);
    const int64_t to =
        tile.row_start + starts[digits[turn]] + counts[warp][digits[turn]] + ranks[turn];
    given.template word<T*>(0)[to] = values[turn];
    given.template word<int64_t*>(1)[to] =
        shift == 0 ? from : given.template word<int64_t*>(3)[tile.row_start + from];
  }
}

}  // namespace rl::gpu
