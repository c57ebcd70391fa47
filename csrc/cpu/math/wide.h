// Numbers held as a sum of two, for the steps where one rounding would cost too much.
#pragma once

#include "cpu/math/basic.h"

namespace rl::RL_ISA {

template <class V>
struct Wide {
  V high, low;

  RL_INLINE V rounded() const { return high + low; }
};

// Exact if `larger` is zero or has at least the exponent of `smaller`.
template <class V>
RL_INLINE Wide<V> ordered_sum(V larger, V smaller) {
  const V sum = larger + smaller;
  return {sum, (larger - sum) + smaller};
}

template <class V>
RL_INLINE Wide<V> exact_sum(V a, V b) {
  const V sum = a + b, from_b = sum - a;
  return {sum, (a - (sum - from_b)) + (b - from_b)};
}

// a * b - near, where `near` is so close to the product that the difference is exact.
template <class V>
RL_INLINE V product_excess(V a, V b, V near) {
  if constexpr (kHasFusedMultiplyAdd) return multiply_add(a, b, -near);
  constexpr int kCut = kMantissaBits<V> / 2 + 1;
  const V a_top = V(Bits<V>(a) >> kCut << kCut), a_rest = a - a_top;
  const V b_top = V(Bits<V>(b) >> kCut << kCut), b_rest = b - b_top;
  return (((a_top * b_top - near) + a_top * b_rest) + a_rest * b_top) + a_rest * b_rest;
}

template <class V>
RL_INLINE Wide<V> exact_product(V a, V b) {
  return {a * b, product_excess(a, b, a * b)};
}

template <class V>
RL_INLINE Wide<V> wide_product(Wide<V> a, V b) {
  const auto [high, low] = exact_product(a.high, b);
  return {high, multiply_add(a.low, b, low)};
}

template <class V>
RL_INLINE Wide<V> wide_product(Wide<V> a, Wide<V> b) {
  const auto [high, low] = wide_product(a, b.high);
  return {high, multiply_add(a.high, b.low, low)};
}

template <class V>
RL_INLINE Wide<V> wide_quotient(Wide<V> a, Wide<V> b) {
  const V inverse = 1 / b.high, high = a.high * inverse;
  const V excess = multiply_add(high, b.low, product_excess(high, b.high, a.high));
  return {high, (a.low - excess) * inverse};
}

template <class V>
RL_INLINE Wide<V> wide_sqrt(Wide<V> x) {
  const V root = sqrt(x.high);
  return {root, root == 0 ? root : (x.low - product_excess(root, root, x.high)) / (root + root)};
}

}  // namespace rl::RL_ISA
