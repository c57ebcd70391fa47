// The largest element of each window. A vector's lanes are on whichever are nearest in memory:
// neighbouring windows, neighbouring channels, or the taps of one wide window.
#include <limits>
#include <tuple>

#include "cpu/simd/abreast.h"
#include "cpu/simd/lanes.h"
#include "cpu/strided.h"

namespace rl::RL_ISA {
namespace {

struct Axis {
  int64_t size, step, taps, stride, padding, dilation;  // `step` is the input's, in bytes
  int64_t count;  // of windows. With a stride of 0 they are nearly equal bins that cover the input.

  int64_t place(int64_t window, int64_t tap) const {
    return stride ? window * stride - padding + tap * dilation : window * size / count + tap;
  }
  // The taps that fall inside the input, for some window from `first` to `last`.
  std::pair<int64_t, int64_t> taps_inside(int64_t first, int64_t last) const {
    if (stride == 0) return {0, divide_up((first + 1) * size, count) - place(first, 0)};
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
                  launch.integer(3 + i), launch.integer(6 + i),     launch.integer(9 + i),
                  values_.size(2 + i)};
    }
  }

  void run() const {
    if (input_.stride(1) == 1 && input_.size(1) >= kCount) return walk<Lanes::OnChannels>();
    const Axis& across = axes_[2];
    const bool is_wide = across.step == sizeof(T) && across.dilation == 1 && across.stride > 2 &&
                         across.taps >= 4 && window_size() >= 2 * kCount;
    is_wide || across.stride == 0 ? walk<Lanes::OnTaps>() : walk<Lanes::OnWindows>();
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
    constexpr int kDim = kByChannel ? 1 : 4;
    constexpr int kOthers[] = {kByChannel ? 4 : 3, kByChannel ? 3 : 2, kByChannel ? 2 : 1, 0};
    const int64_t length = values_.size(kDim);
    const int64_t cost = length * window_size();
    parallel_for(values_.numel() / length, 2 * kGrain / cost, [&](int64_t begin, int64_t end) {
      int64_t place[5], rest = begin;
      for (int dim : kOthers) place[dim] = rest % values_.size(dim), rest /= values_.size(dim);
      for (int64_t index = begin; index < end; ++index) {
        place[kDim] = 0;
        if constexpr (kLanesOn == Lanes::OnTaps) {
          for (; place[kDim] < length; ++place[kDim]) pool_one(place);
        } else {
          indices_ ? pool_line<kByChannel, true>(place, length)
                   : pool_line<kByChannel, false>(place, length);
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

  template <bool kIndices>
  struct Best {
    V value = splat<V>(kLeast);
    Places where = splat<Places>(-1);

    RL_INLINE void take(V other, Places here, Places inside = splat<Places>(-1)) {
      const Places wins = (other > value) | (other != other);
      value = wins ? other : value;
      if constexpr (kIndices) where = (wins | (inside & (where < 0))) ? here : where;
    }
  };

  // All the taps of one row of a vector of windows, which has no padding. Windows that are far
  // apart are loaded one to a vector, and transposed.
  template <bool kIndices>
  RL_INLINE static void take_inner_row(Best<kIndices>& best, const Axis& across, const char* row,
                                       Places here) {
    for (int64_t k = 0; across.stride <= 2 && k < across.taps; ++k) {
      const char* tap = row + k * across.dilation * sizeof(T);
      best.take(across.stride == 1 ? load<V>(tap) : load_every_other<V>(tap),
                here + Lane<Places>(k * across.dilation));
    }
    for (int64_t k = 0; across.stride > 2 && k < across.taps; k += kCount) {
      V square[kCount];
#pragma GCC unroll 16
      for (int lane = 0; lane < kCount; ++lane)
        square[lane] = load<V>(row + (k + lane * across.stride) * sizeof(T));
      transpose_square(square);
#pragma GCC unroll 16
      for (int tap = 0; tap < kCount; ++tap) {
        if (k + tap < across.taps) best.take(square[tap], here + Lane<Places>(k + tap));
      }
    }
  }

  template <bool kByChannel, bool kIndices>
  void pool_line(const int64_t* place, int64_t length) const {
    constexpr int kDim = kByChannel ? 1 : 4;
    const Axis deep = axes_[0], down = axes_[1], across = axes_[2];
    const auto [front, back] = deep.taps_inside(place[2], place[2]);
    const auto [top, bottom] = down.taps_inside(place[3], place[3]);
    const int64_t first_z = deep.place(place[2], 0), first_y = down.place(place[3], 0);
    const char* plane = start_of(input_, place, 2, sizeof(T));
    char* values = start_of(values_, place, 5, sizeof(T));
    char* indices = kIndices ? start_of(*indices_, place, 5, 8) : nullptr;
    const int64_t step = values_.strides[kDim];
    const Places lanes = lane_numbers<Places>() * Lane<Places>(kByChannel ? 0 : across.stride);
    const bool has_inner =
        !kByChannel && across.step == sizeof(T) && (across.stride <= 2 || across.dilation == 1);
    const int64_t reach = (kCount - 1) * across.stride +
                          (across.stride > 2 ? round_up(across.taps, kCount)
                                             : (across.taps - 1) * across.dilation + 1);
    auto [left, right] = across.taps_inside(place[4], place[4]);
    int64_t start = across.place(place[4], 0);
    for (int64_t next = 0; next < length; next += kCount) {
      const int64_t count = std::min(kCount, length), at = std::min(next, length - count);
      if (!kByChannel) start = at * across.stride - across.padding;
      const bool is_inner =
          has_inner && count == kCount && start >= 0 && start + reach <= across.size;
      if (!kByChannel && !is_inner) std::tie(left, right) = across.taps_inside(at, at + count - 1);
      Best<kIndices> best;
      for (int64_t i = front; i < back; ++i) {
        for (int64_t j = top; j < bottom; ++j) {
          const int64_t z = first_z + i * deep.dilation, y = first_y + j * down.dilation;
          const char* line = plane + z * deep.step + y * down.step;
          const Places here = lanes + Lane<Places>((z * down.size + y) * across.size + start);
          if (is_inner) take_inner_row(best, across, line + start * sizeof(T), here);
          for (int64_t k = left; !is_inner && k < right; ++k) {
            const int64_t shift = k * across.dilation, x = start + shift;
            Places inside = splat<Places>(-1);
            const V value = kByChannel ? load<V>(line + x * across.step + at * sizeof(T))
                                       : load_tap(line, x, count, inside);
            best.take(value, here + Lane<Places>(shift), inside);
          }
        }
      }
      store_spaced(values + at * step * sizeof(T), step * sizeof(T), best.value, count);
      if constexpr (kIndices) {
        const auto found = cast_lanes<int64_t>(best.where < 0 ? Places{} : best.where);
        store_spaced(indices + at * step * 8, step * 8, found, count);
      }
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
    const int64_t first_z = deep.place(place[2], 0), first_y = down.place(place[3], 0);
    for (int64_t i = front; i < back; ++i) {
      for (int64_t j = top; j < bottom; ++j) {
        const int64_t z = first_z + i * deep.dilation, y = first_y + j * down.dilation;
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

// Arrays: values, input and perhaps int64 indices with the strides of the values, each (batch,
// channels, depth, height, width). With float32, a channel has under 2**31 elements. Scalars: the
// windows' sizes, strides, paddings and dilations, three of each. Bins need the input's rows or its
// channels to be contiguous.
RL_KERNEL(max_pool) {
  if (launch.arrays[0].numel() == 0) return;
  visit<float, double>(launch.arrays[0].dtype, [&]<class T>() { MaxPool<T>(launch).run(); });
}

}  // namespace
}  // namespace rl::RL_ISA
