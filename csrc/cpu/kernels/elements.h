// The groups of element types that kernels dispatch on, and the arithmetic that they share.
#pragma once

#include "base/dtype.h"

namespace rl {

// The type in which arithmetic on T is carried out.
template <class T>
using Computed =
    std::conditional_t<kIsNarrowFloat<T>, float,
                       std::conditional_t<std::is_same_v<T, Complex<Half>>, Complex<float>, T>>;

// For kernels that only move elements: calls `body` with some type of the same size.
template <class Body>
void visit_by_size(DType dtype, const Body& body) {
  switch (itemsize(dtype)) {
    case 1:
      return body.template operator()<uint8_t>();
    case 2:
      return body.template operator()<uint16_t>();
    case 4:
      return body.template operator()<uint32_t>();
    case 8:
      return body.template operator()<uint64_t>();
    default:
      return body.template operator()<Complex<double>>();
  }
}

template <class Body>
void visit_floats(DType dtype, const Body& body) {
  visit<float, double, Half, BFloat16>(dtype, body);
}

// The types that have an order.
template <class Body>
void visit_reals(DType dtype, const Body& body) {
  visit<float, double, int64_t, int32_t, int16_t, int8_t, uint64_t, uint32_t, uint16_t, uint8_t,
        bool, Half, BFloat16>(dtype, body);
}

// For sums and products. Signed integers come as unsigned ones, which wrap to the same bits.
template <class Body>
void visit_numbers(DType dtype, const Body& body) {
  if (category(dtype) == Category::Integer) return visit_by_size(dtype, body);
  visit<float, double, Half, BFloat16, Complex<float>, Complex<double>, Complex<Half>>(dtype, body);
}

// These two also take vectors.
struct Add {
  static constexpr float kIdentity = 0;
  template <class T>
  T operator()(T a, T b) const {
    return T(a + b);
  }
};

struct Multiply {
  static constexpr float kIdentity = 1;
  template <class T>
  T operator()(T a, T b) const {
    if constexpr (std::is_same_v<T, uint16_t>) {
      return T(unsigned(a) * b);  // as an int it could overflow
    } else {
      return T(a * b);
    }
  }
};

}  // namespace rl
