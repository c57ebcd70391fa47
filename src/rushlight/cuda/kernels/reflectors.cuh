// Householder's QR for batches of small matrices, in LAPACK's format. A thread takes one matrix.
#pragma once

#include "operands.cuh"

namespace rl::gpu {

// Dense and column-major. Words: the matrices, their scales, rows, columns, and how many scales.
template <class T>
struct Reflectors {
  T *elements, *scales;
  int rows, columns, count;

  template <class Given>
  RL_INLINE explicit Reflectors(const Given& given) {
    const auto place = given.outer.locate(thread_number());
    elements = given.template at<T>(0, place), scales = given.template at<T>(1, place);
    rows = int(given.integer(2)), columns = int(given.integer(3)), count = int(given.integer(4));
  }

  RL_INLINE T* column(int j) const { return elements + j * rows; }

  // Applies 1 - scale * v v^H to the columns after k. v is column k from row k, which counts as 1.
  RL_INLINE void reflect(int k, T scale) const {
    const T* const v = column(k);
    for (int j = k + 1; j < columns; ++j) {
      T* const x = column(j);
      T overlap = x[k];
      for (int i = k + 1; i < rows; ++i) overlap = overlap + conj(v[i]) * x[i];
      overlap = scale * overlap;
      x[k] = x[k] - overlap;
      for (int i = k + 1; i < rows; ++i) x[i] = x[i] - v[i] * overlap;
    }
  }
};

// R is T's real type.
template <class T, class R, class Given>
RL_INLINE void small_qr(const Given& given) {
  if (thread_number() >= given.outer.count) return;
  const Reflectors<T> a(given);
  for (int k = 0; k < a.count; ++k) {
    T* const v = a.column(k);
    // The size of the column without the real part of its head.
    const R* const parts = reinterpret_cast<const R*>(v + k);
    R rest = 0;
    for (int i = 1; i < (a.rows - k) * int(sizeof(T) / sizeof(R)); ++i)
      rest = hypot(rest, parts[i]);
    a.scales[k] = splat<T>(0);
    if (rest == 0) continue;
    const T head = v[k], diagonal = splat<T>(-copysign(hypot(parts[0], rest), parts[0]));
    a.scales[k] = (diagonal - head) / diagonal;
    for (int i = k + 1; i < a.rows; ++i) v[i] = v[i] / (head - diagonal);
    v[k] = diagonal;
    a.reflect(k, conj(a.scales[k]));
  }
}

template <class T, class R, class Given>
RL_INLINE void small_householder_product(const Given& given) {
  if (thread_number() >= given.outer.count) return;
  const Reflectors<T> a(given);
  for (int k = a.columns - 1; k >= 0; --k) {
    T* const v = a.column(k);
    if (k < a.count) a.reflect(k, a.scales[k]);
    for (int i = 0; i < a.rows; ++i) {
      const T unit = splat<T>(i == k);
      v[i] = k >= a.count || i < k ? unit : unit - (i == k ? a.scales[k] : a.scales[k] * v[i]);
    }
  }
}

}  // namespace rl::gpu
