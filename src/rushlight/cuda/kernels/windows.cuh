// Kernels over sliding windows in three dims. The outer walk covers the result, and its last three
// operands are no tensors: their offsets are the result's coordinates.
#pragma once

#include "operands.cuh"

namespace rl::gpu {

// Words from `first`, three of each: the other side's sizes and strides; then the windows' taps,
// steps, margins and gaps.
struct Axis {
  int64_t size, stride, taps, step, margin, gap;

  template <class Given>
  RL_INLINE static Axis of(const Given& given, int first, int dim) {
    const auto at = [&](int which) { return given.integer(first + 3 * which + dim); };
    return {at(0), at(1), at(2), at(3), at(4), at(5)};
  }

  // Calls `visit` with each place inside the input that a window covers.
  template <class Visit>
  RL_INLINE void each_place(int64_t window, const Visit& visit) const {
    const int64_t start = window * step - margin, end = lesser(size, start + taps * gap);
    for (int64_t place = start; place < end; place += gap) {
      if (place >= 0) visit(place);
    }
  }

  // Calls `visit` with each window that covers a place, and the tap that does.
  template <class Visit>
  RL_INLINE void each_window(int64_t place, const Visit& visit) const {
    for (int64_t window = lesser(place / step, size - 1); window >= 0; --window) {
      const int64_t distance = place - window * step;
      if (distance >= taps * gap) break;
      if (gap == 1 || distance % gap == 0) visit(window, gap == 1 ? distance : distance / gap);
    }
  }
};

// The last NaN wins, or else the first of the largest. Words: values, the start of each input
// channel, indices, and the axes.
template <class T, class V, bool kFindsIndices, class Given>
RL_INLINE void max_pool(const Given& given) {
  if (thread_number() >= given.outer.count) return;
  const auto place = given.outer.locate(thread_number());
  const Axis z = Axis::of(given, 3, 0), y = Axis::of(given, 3, 1), x = Axis::of(given, 3, 2);
  const T* const channel = given.template at<T>(1, place);
  V best = -V(HUGE_VAL);
  int64_t index = -1;
  z.each_place(place.of[3], [&](int64_t i) {
    y.each_place(place.of[4], [&](int64_t j) {
      x.each_place(place.of[5], [&](int64_t k) {
        const V value = convert<V>(channel[i * z.stride + j * y.stride + k * x.stride]);
        if (index < 0 || value > best || value != value) {
          best = value, index = (i * y.size + j) * x.size + k;
        }
      });
    });
  });
  *given.template at<T>(0, place) = convert<T>(best);
  if (kFindsIndices) *given.template at<int64_t>(2, place) = index < 0 ? 0 : index;
}

// Words: the total, the start of each channel's windows, the axes, and the taps' strides.
template <class T, class V, class Given>
RL_INLINE void overlap_add(const Given& given) {
  if (thread_number() >= given.outer.count) return;
  const auto place = given.outer.locate(thread_number());
  const Axis z = Axis::of(given, 2, 0), y = Axis::of(given, 2, 1), x = Axis::of(given, 2, 2);
  const T* const parts = given.template at<T>(1, place);
  V total = 0;
  z.each_window(place.of[2], [&](int64_t i, int64_t a) {
    y.each_window(place.of[3], [&](int64_t j, int64_t b) {
      x.each_window(place.of[4], [&](int64_t k, int64_t c) {
        const int64_t tap = a * given.integer(20) + b * given.integer(21) + c * given.integer(22);
        total += convert<V>(parts[i * z.stride + j * y.stride + k * x.stride + tap]);
      });
    });
  });
  *given.template at<T>(0, place) = convert<T>(total);
}

}  // namespace rl::gpu
