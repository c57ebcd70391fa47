// The largest element of each window. A vector's lanes are on whichever are nearest in memory:
// neighbouring windows, neighbouring channels, or the taps of one wide window.
#include <limits>

#include "cpu/simd/lanes.h"
#include "cpu/strided.h"

namespace rl::RL_ISA {
namespace {

struct Axis {
  int64_t size, step, taps, stride, padding, dilation;  // `step` is the input's, in bytes

  int64_t place(int64_t window, int64_t tap) const {
    return window * stride - padding + tap * dilation;
  }
  // The taps that fall inside the input, for some window from `first` to `last`.
  std::pair<int64_t, int64_t> taps_inside(int64_t first, int64_t last) const {
    const int64_t early = -place(last, 0), room = size - 1 - place(first, 0);
    const auto taps_within = [&](int64_t span) {
      return (dilation == 1 ? span : span / dilation) + 1;
    };
    return {early > 0 ? taps_within(early - 1) : 0,
            room < 0 ? 0 : std::min(taps, taps_within(room))};
  }
  int64_t most_taps() const { return std::min(taps, size); }
  bool holds(int64_t place) const { return 0 <= place && place < size; }
};

enum class Lanes { OnWindows, OnChannels, OnTaps };

template <class T>
class MaxPool {
 public:
  explicit MaxPool(const Launch& launch)
      : values_(launch.arrays[0]),
        input_(launch.arrays[1]),
        indices_(launch.arrays.size() > 2 ? &launch.arrays[2] : nullptr) {
    for (int i = 0; i < 3; ++i) {
      axes_[i] = {input_.size(2 + i),    input_.byte_stride(2 + i), launch.integer(i),
                  launch.integer(3 + i), launch.integer(6 + i),     launch.integer(9 + i)};
    }
  }

  void run() const {
    if (input_.stride(1) == 1 && input_.size(1) >= kCount) return walk<Lanes::OnChannels>();
    const Axis& across = axes_[2];
    const bool is_wide = across.step == sizeof(T) && across.dilation == 1 && across.stride > 2 &&
                         across.taps >= 4 && window_size() >= 2 * kCount;
    is_wide ? walk<Lanes::OnTaps>() : walk<Lanes::OnWindows>();
  }

 private:
  using V = Vec<T>;
  using Places = Mask<V>;
  static constexpr int64_t kCount = kLanes<V>;
  static constexpr T kLeast = -std::numeric_limits<T>::infinity();

  int64_t window_size() const {
    return axes_[0].most_taps() * axes_[1].most_taps() * axes_[2].most_taps();
  }

  // Each step is a line of the result along the lanes' dim.
  template <Lanes kLanesOn>
  void walk() const {
    constexpr bool kByChannel = kLanesOn == Lanes::OnChannels;
    constexpr int64_t kAtOnce = kLanesOn == Lanes::OnTaps ? 1 : kCount;
    constexpr int kDim = kByChannel ? 1 : 4;
    constexpr int kOthers[] = {kByChannel ? 4 : 3, kByChannel ? 3 : 2, kByChannel ? 2 : 1, 0};
    const int64_t length = values_.size(kDim);
    const int64_t cost = length * window_size();
    parallel_for(values_.numel() / length, 2 * kGrain / cost, [&](int64_t begin, int64_t end) {
      int64_t place[5], rest = begin;
      for (int dim : kOthers) place[dim] = rest % values_.size(dim), rest /= values_.size(dim);
      for (int64_t index = begin; index < end; ++index) {
        for (place[kDim] = 0; place[kDim] < length; place[kDim] += kAtOnce) {
          if constexpr (kLanesOn == Lanes::OnTaps) {
            pool_one(place);
          } else {
            const int64_t count = std::min(kCount, length - place[kDim]);
            indices_ ? pool<kByChannel, true>(place, count) : pool<kByChannel, false>(place, count);
          }
        }
        for (int dim : kOthers) {
          if (++place[dim] < values_.size(dim)) break;
          place[dim] = 0;
        }
      }
    });
  }

  static char* start_of(const Array& array, const int64_t* place, int dims, int64_t size) {
    int64_t offset = 0;
    for (int dim = 0; dim < dims; ++dim) offset += place[dim] * array.strides[dim];
    return array.data + offset * size;
  }

  // One tap of `count` windows. `inside` is cleared where that falls in the padding.
  RL_INLINE V load_tap(const char* line, int64_t first, int64_t count, Places& inside) const {
    const Axis& axis = axes_[2];
    if (first >= 0 && first + (count - 1) * axis.stride < axis.size) {
      const bool is_halved = axis.step == sizeof(T) && axis.stride == 2 && count == kCount;
      const char* start = line + first * axis.step;
      return is_halved ? load_every_other<V>(start)
                       : load_spaced<V>(start, axis.stride * axis.step, count);
    }
    V value = splat<V>(kLeast);
    inside = Places{};
    for (int64_t lane = 0, place = first; lane < count; ++lane, place += axis.stride) {
      if (axis.holds(place)) value[lane] = read<T>(line + place * axis.step), inside[lane] = -1;
    }
    return value;
  }

  template <bool kByChannel, bool kIndices>
  RL_INLINE void pool(const int64_t* place, int64_t count) const {
    const auto& [deep, down, across] = axes_;
    const char* plane = start_of(input_, place, 2, sizeof(T));
    const Places lanes = lane_numbers<Places>() * Lane<Places>(kByChannel ? 0 : across.stride);
    V best = splat<V>(kLeast);
    Places where = splat<Places>(-1);
    const auto [front, back] = deep.taps_inside(place[2], place[2]);
    const auto [top, bottom] = down.taps_inside(place[3], place[3]);
    const auto [left, right] =
        across.taps_inside(place[4], place[4] + (kByChannel ? 0 : count - 1));
    for (int64_t i = front; i < back; ++i) {
      for (int64_t j = top; j < bottom; ++j) {
        const int64_t z = deep.place(place[2], i), y = down.place(place[3], j);
        const char* line = plane + z * deep.step + y * down.step;
        for (int64_t k = left; k < right; ++k) {
          const int64_t x = across.place(place[4], k);
          Places inside = splat<Places>(-1);
          const V value = kByChannel ? load_spaced<V>(line + x * across.step, sizeof(T), count)
                                     : load_tap(line, x, count, inside);
          const Places wins = (value > best) | (value != value);
          best = wins ? value : best;
          if constexpr (kIndices) {
            const Places here = lanes + Lane<Places>((z * down.size + y) * across.size + x);
            where = (wins | (inside & (where < 0))) ? here : where;
          }
        }
      }
    }
    constexpr int kDim = kByChannel ? 1 : 4;
    store_spaced(start_of(values_, place, 5, sizeof(T)), values_.strides[kDim] * sizeof(T), best,
                 count);
    if constexpr (kIndices) {
      const auto found = cast_lanes<int64_t>(where < 0 ? Places{} : where);
      store_spaced(start_of(*indices_, place, 5, 8), indices_->strides[kDim] * 8, found, count);
    }
  }

  RL_INLINE void pool_one(const int64_t* place) const {
    const auto& [deep, down, across] = axes_;
    const char* plane = start_of(input_, place, 2, sizeof(T));
    const auto [front, back] = deep.taps_inside(place[2], place[2]);
    const auto [top, bottom] = down.taps_inside(place[3], place[3]);
    const auto [left, right] = across.taps_inside(place[4], place[4]);
    const int64_t begin = across.place(place[4], left), end = across.place(place[4], right);
    const Places lanes = lane_numbers<Places>();
    V best = splat<V>(kLeast);
    Places where{};
    for (int64_t i = front; i < back; ++i) {
      for (int64_t j = top; j < bottom; ++j) {
        const int64_t z = deep.place(place[2], i), y = down.place(place[3], j);
        const char* line = plane + z * deep.step + y * down.step;
        const int64_t first = (z * down.size + y) * across.size;
        if (i == front && j == top) where = splat<Places>(first + begin);  // if all are -inf
        for (int64_t x = begin; x < end; x += kCount) {
          const V loaded = load_some<V>(line + x * sizeof(T), end - x);
          const V value = lanes < Lane<Places>(end - x) ? loaded : splat<V>(kLeast);
          const Places wins = (value > best) | (value != value);
          best = wins ? value : best;
          where = wins ? lanes + Lane<Places>(first + x) : where;
        }
      }
    }
    // As within a lane, the last NaN wins, or else the first of the largest.
    const auto larger = [](auto a, auto b) { return a > b ? a : b; };
    const auto smaller = [](Places a, Places b) { return a < b ? a : b; };
    const Places late = splat<Places>(std::numeric_limits<Lane<Places>>::max());
    Lane<Places> found = fold_lanes(best != best ? where : splat<Places>(-1), larger);
    if (found < 0) found = fold_lanes(best == fold_lanes(best, larger) ? where : late, smaller);
    const auto taken = [](V a, V b) { return a == kLeast ? b : a; };
    const T value = fold_lanes(where == found ? best : splat<V>(kLeast), taken);
    write(start_of(values_, place, 5, sizeof(T)), value);
    if (indices_) write<int64_t>(start_of(*indices_, place, 5, 8), found);
  }

  const Array &values_, &input_, *indices_;
  Axis axes_[3];
};

// Arrays: values, input and perhaps int64 indices, each (batch, channels, depth, height, width).
// With float32, a channel has under 2**31 elements. Scalars: the windows' sizes, strides, paddings
// and dilations, three of each.
RL_KERNEL(max_pool) {
  if (launch.arrays[0].numel() == 0) return;
  visit<float, double>(launch.arrays[0].dtype, [&]<class T>() { MaxPool<T>(launch).run(); });
}

}  // namespace
}  // namespace rl::RL_ISA
