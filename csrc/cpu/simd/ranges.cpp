// Evenly spaced numbers, and the counts of evenly spaced bins.
#include <mutex>
#include <vector>

#include "cpu/math.h"
#include "cpu/tile.h"

namespace rl::RL_ISA {
namespace {

template <class T>
void fill_range(const Array& result, T start, T step) {
  using V = Vec<T>;
  constexpr int64_t kBatch = kTileBytes / kMaxItemsize;
  const Conversion conversion{result.dtype, result.dtype, kDTypeOf<T>};
  const int64_t stride = result.byte_stride(0), direction = stride < 0 ? -1 : 1;
  parallel_for(result.size(0), kGrain, [=, &result](int64_t begin, int64_t end) {
    char* dense = tile_buffer(0);
    for (; begin < end; begin += kBatch) {  // each batch in the order of memory
      const int64_t count = std::min(kBatch, end - begin);
      const int64_t first = stride < 0 ? begin + count - 1 : begin;
      V numbers = lane_numbers<V>() * T(direction) + T(first);
      for (int64_t i = 0; i < count; i += kLanes<V>, numbers += T(direction * kLanes<V>)) {
        store(dense + i * sizeof(T), start + numbers * step);
      }
      conversion.store({result.data + first * stride, stride * direction, 0}, dense, count, 1);
    }
  });
}

// Arrays: (result), one-dimensional. Scalars: start, step; element i is start + i * step.
// Two integers give exact integers, and anything else is computed in float64.
RL_KERNEL(arange) {
  if (is_inexact(launch.scalars[0].dtype) || is_inexact(launch.scalars[1].dtype)) {
    fill_range(launch.arrays[0], launch.real(0), launch.real(1));
  } else {
    fill_range(launch.arrays[0], launch.integer(0), launch.integer(1));
  }
}

template <class T>
void count_bins(const Array& totals, const Array& input, T low, T high) {
  using V = Vec<T>;
  constexpr int64_t kBatch = kTileBytes / sizeof(double);
  const int64_t bins = totals.size(0), stride = input.byte_stride(0);
  const Conversion conversion{input.dtype, input.dtype, kDTypeOf<T>};
  std::mutex mutex;
  parallel_for(input.size(0), std::max(4 * kGrain, 16 * bins), [&](int64_t begin, int64_t end) {
    std::vector<int64_t> counts(bins + 1);  // the last is for what no bin holds
    char* dense = tile_buffer(0);
    for (; begin < end; begin += kBatch) {
      const int64_t count = std::min(kBatch, end - begin);
      conversion.load(dense, {input.data + begin * stride, stride, 0}, count, 1);
      for (int64_t i = 0; i < count; i += kLanes<V>) {
        const V value = load<V>(dense + i * sizeof(T)),
                place = (value - low) * T(bins) / (high - low);
        const V inside = place > 0 ? at_most(place, splat<V>(bins - 1)) : V{};
        store(dense + i * sizeof(T), (value >= low) & (value <= high) ? inside : splat<V>(bins));
      }
      for (int64_t i = 0; i < count; ++i) ++counts[int64_t(read<T>(dense + i * sizeof(T)))];
    }
    const std::lock_guard lock(mutex);
    for (int64_t bin = 0; bin < bins; ++bin) {
      write(totals.data + 8 * bin, read<int64_t>(totals.data + 8 * bin) + counts[bin]);
    }
  });
}

// Arrays: contiguous int64 totals, at most 2**24, which are added to; a vector of floats.
// Scalars: the outer edges.
RL_KERNEL(count_bins) {
  visit<float, double>(compute_dtype(launch.arrays[1].dtype), [&]<class T>() {
    count_bins(launch.arrays[0], launch.arrays[1], T(launch.real(0)), T(launch.real(1)));
  });
}

}  // namespace
}  // namespace rl::RL_ISA
