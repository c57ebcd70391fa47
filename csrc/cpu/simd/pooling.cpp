// The largest element of each window, with a vector's lanes on neighbouring windows.
#include <limits>

#include "cpu/strided.h"
#include "cpu/vec.h"

namespace rl::RL_ISA {
namespace {

struct Axis {
  int64_t size, step, taps, stride, padding, dilation;  // `step` is the input's, in bytes

  int64_t place(int64_t window, int64_t tap) const {
    return window * stride - padding + tap * dilation;
  }
  bool holds(int64_t place) const { return 0 <= place && place < size; }
};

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
    const int64_t height = values_.size(3), rows = values_.size(2) * height;
    const int64_t width = values_.size(4),
                  cost = width * axes_[0].taps * axes_[1].taps * axes_[2].taps;
    parallel_for(values_.numel() / width, 2 * kGrain / cost, [&](int64_t begin, int64_t end) {
      int64_t plane = begin / rows, depth = begin % rows / height, row = begin % height;
      for (int64_t index = begin; index < end; ++index) {
        const int64_t place[] = {plane / values_.size(1), plane % values_.size(1), depth, row};
        indices_ ? pool_row<true>(place) : pool_row<false>(place);
        if (++row < height) continue;
        row = 0;
        if (++depth == values_.size(2)) depth = 0, ++plane;
      }
    });
  }

 private:
  using V = Vec<T>;
  using Places = Mask<V>;
  static constexpr int64_t kCount = kLanes<V>;
  static constexpr T kLeast = -std::numeric_limits<T>::infinity();

  static char* start_of(const Array& array, const int64_t* place, int dims) {
    char* start = array.data;
    for (int dim = 0; dim < dims; ++dim) start += place[dim] * array.byte_stride(dim);
    return start;
  }

  // One tap of `count` windows. `inside` is cleared where that falls in the padding.
  RL_INLINE V load_tap(const char* line, int64_t first, int64_t count, Places& inside) const {
    const Axis& axis = axes_[2];
    if (axis.step == sizeof(T) && axis.stride <= 2 && first >= 0 &&
        first + (kCount - 1) * axis.stride < axis.size) {
      const V front = load<V>(line + first * sizeof(T));
      if (axis.stride == 1) return front;
      const V back = load<V>(line + (first + kCount - 1) * sizeof(T));
      return [&]<int... kIndex>(std::integer_sequence<int, kIndex...>) {
        return __builtin_shufflevector(front, back, (2 * kIndex + (2 * kIndex >= kCount))...);
      }(std::make_integer_sequence<int, kCount>{});
    }
    V value = splat<V>(kLeast);
    inside = Places{};
    for (int64_t lane = 0, place = first; lane < count; ++lane, place += axis.stride) {
      if (axis.holds(place)) value[lane] = read<T>(line + place * axis.step), inside[lane] = -1;
    }
    return value;
  }

  template <bool kIndices>
  void pool_row(const int64_t* place) const {
    const auto& [deep, down, across] = axes_;
    const char* plane = start_of(input_, place, 2);
    const Places lanes = lane_numbers<Places>() * Lane<Places>(across.stride);
    for (int64_t window = 0; window < values_.size(4); window += kCount) {
      const int64_t count = std::min(kCount, values_.size(4) - window);
      V best = splat<V>(kLeast);
      Places where = splat<Places>(-1);
      for (int64_t i = 0; i < deep.taps; ++i) {
        for (int64_t j = 0; j < down.taps; ++j) {
          const int64_t z = deep.place(place[2], i), y = down.place(place[3], j);
          if (!deep.holds(z) || !down.holds(y)) continue;
          for (int64_t k = 0; k < across.taps; ++k) {
            const int64_t x = across.place(window, k);
            Places inside = splat<Places>(-1);
            const V value = load_tap(plane + z * deep.step + y * down.step, x, count, inside);
            const Places wins = (value > best) | (value != value);
            best = wins ? value : best;
            if constexpr (kIndices) {
              const Places here = lanes + Lane<Places>((z * down.size + y) * across.size + x);
              where = (wins | (inside & (where < 0))) ? here : where;
            }
          }
        }
      }
      store_lanes<T>(values_, place, window, best, count);
      if constexpr (kIndices)
        store_lanes<int64_t>(*indices_, place, window, where < 0 ? Places{} : where, count);
    }
  }

  template <class Element, class Lanes>
  RL_INLINE static void store_lanes(const Array& array, const int64_t* place, int64_t window,
                                    Lanes lanes, int64_t count) {
    const int64_t step = array.byte_stride(4);
    char* target = start_of(array, place, 4) + window * step;
    const auto elements = __builtin_convertvector(lanes, Vec<Element, kCount>);
    if (step == sizeof(Element) && count == kCount) return store(target, elements);
    for (int64_t lane = 0; lane < count; ++lane)
      write<Element>(target + lane * step, elements[lane]);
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
