// The hyperbolic functions and their inverses.
#pragma once

#include "cpu/math/exponential.h"
#include "cpu/math/logarithm.h"

namespace rl::RL_ISA {

// (exp(size) + kSign exp(-size)) / 2, which is finite for a little longer than exp(size).
template <int kSign, class V>
RL_INLINE V mean_of_exponentials(V size) {
  size = at_most(size, exp_limit<V>());
  const V octaves = octaves_in(size);
  const auto [high, low] = wide_exp_mantissa<V>({size, V{}}, octaves);
  const V mirrored = power_of_two(-2 * at_most(octaves, splat<V>(32))) / (high + low);
  return scale_by_exponent(high + (low + kSign * mirrored), octaves - 1);
}

template <FloatVector V>
[[gnu::noinline]] V sinh(V x) {
  const V size = abs(x);
  return copysign(size < 1 ? odd_polynomial<kSinh>(size) : mean_of_exponentials<-1>(size), x);
}

template <FloatVector V>
[[gnu::noinline]] V cosh(V x) {
  return mean_of_exponentials<1>(abs(x));
}

template <FloatVector V>
RL_INLINE V tanh(V x) {
  const V size = at_most(abs(x), splat<V>(20)), twice = size + size, octaves = octaves_in(twice);
  const V far =
      1 - 2 / multiply_add(exp_mantissa(twice, octaves), power_of_two(octaves), splat<V>(1));
  return flip_sign(size < Lane<V>(0.625) ? odd_polynomial<kTanh>(size) : far, sign_of(x));
}

// Below this, 1 + x^2 rounds to 1.
template <class V>
RL_INLINE V negligible_root() {
  return by_precision<V>(0x1p-12, 0x1p-27);
}

// log(x + sqrt(x^2 + kOffset)), for x >= 0.
template <int kOffset, class V>
RL_INLINE V log_of_root_sum(V x) {
  const Wide<V> square = exact_product(x, x), shifted = exact_sum(square.high, splat<V>(kOffset));
  const Wide<V> root = wide_sqrt(ordered_sum(shifted.high, shifted.low + square.low));
  const auto [high, low] = exact_sum(x, root.high);
  const auto huge = x > 1 / negligible_root<V>();  // log(2 x), and x^2 may have overflowed
  return log_of_wide<V>({huge ? x : high, huge ? V{} : low + root.low}, huge ? splat<V>(1) : V{});
}

template <FloatVector V>
[[gnu::noinline]] V asinh(V x) {
  return abs(x) < negligible_root<V>() ? x : copysign(log_of_root_sum<1>(abs(x)), x);
}

template <FloatVector V>
[[gnu::noinline]] V acosh(V x) {
  return x < 1 ? splat<V>(kNotANumber<V>) : log_of_root_sum<-1>(x);
}

template <FloatVector V>
[[gnu::noinline]] V atanh(V x) {
  const V size = abs(x), one = splat<V>(1);
  const V twice = log_of_wide(wide_quotient(ordered_sum(one, size), ordered_sum(one, -size)));
  return size < negligible_root<V>() ? x : copysign(twice / 2, x);
}

}  // namespace rl::RL_ISA
