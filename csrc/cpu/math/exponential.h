// exp and its relatives. Each takes out a whole power of two and fits what is left.
#pragma once

#include "cpu/math/polynomial.h"
#include "cpu/math/wide.h"

namespace rl::RL_ISA {

// Well past overflow and underflow, yet within what scale_by_exponent() takes.
template <class V>
RL_INLINE V exp_limit() {
  return by_precision<V>(170, 1400);
}

// The whole number nearest to x / log(2).
template <class V>
RL_INLINE V octaves_in(V x) {
  return multiply_add(x, term<kLog2OfE, V>(0), splat<V>(kRounder<V>)) - kRounder<V>;
}

// exp(x) / 2^octaves
template <class V>
RL_INLINE V exp_mantissa(V x, V octaves) {
  const V head = multiply_add(octaves, -term<kLn2, V>(0), x), one = splat<V>(1);
  const V rest = multiply_add(octaves, -term<kLn2, V>(1), head);
  return multiply_add(multiply_add(polynomial<kExp>(rest), rest, one), rest, one);
}

// The same, a few bits more precise. The low part is as large as 0.07.
template <class V>
RL_INLINE Wide<V> wide_exp_mantissa(Wide<V> x, V octaves) {
  const V head = multiply_add(octaves, -term<kLn2, V>(0), x.high);
  const V tail = multiply_add(octaves, -term<kLn2, V>(1), x.low), rest = head + tail;
  const auto [high, low] = ordered_sum(splat<V>(1), head);
  return {high, multiply_add(rest * rest, polynomial<kExpm1>(rest), tail + low)};
}

template <FloatVector V>
RL_INLINE V exp(V x) {
  x = within(x, exp_limit<V>());
  const V octaves = octaves_in(x);
  return scale_by_exponent(exp_mantissa(x, octaves), octaves);
}

template <FloatVector V>
RL_INLINE V exp2(V x) {
  x = within(x, exp_limit<V>());
  const V octaves = (x + kRounder<V>)-kRounder<V>, rest = x - octaves;
  return scale_by_exponent(multiply_add(polynomial<kExp2>(rest), rest, splat<V>(1)), octaves);
}

template <FloatVector V>
inline V expm1(V x) {
  const V bounded = at_least(at_most(x, exp_limit<V>()), splat<V>(-40));
  const V octaves = octaves_in(bounded);
  const auto [high, low] = wide_exp_mantissa<V>({bounded, V{}}, octaves);
  const V scaled_one = power_of_two(-at_most(octaves, splat<V>(64)));
  return copysign(scale_by_exponent((high - scaled_one) + low, octaves), x);
}

}  // namespace rl::RL_ISA
