// Logarithms. Each takes out the exponent, and uses log(m) = 2 atanh((m - 1) / (m + 1)).
#pragma once

#include "cpu/math/polynomial.h"
#include "cpu/math/wide.h"

namespace rl::RL_ISA {

// log(mantissa), as mantissa - 1, which is exact, and a correction of up to a fifth of that.
template <class V>
RL_INLINE Wide<V> log_mantissa(V mantissa) {
  const V offset = mantissa - 1, ratio = offset / (mantissa + 1), square = ratio * ratio;
  return {offset, ratio * multiply_add(square, polynomial<kLog>(square), -offset)};
}

// exponent * log(2) + rest. Both pieces of log(2) are positive, so an infinity survives.
template <class V>
RL_INLINE V add_octaves(V exponent, Wide<V> rest) {
  const V low = multiply_add(exponent, term<kLn2, V>(1), rest.low);
  return multiply_add(exponent, term<kLn2, V>(0), rest.high) + low;
}

template <FloatVector V>
RL_INLINE V log(V x) {
  const auto [mantissa, exponent] = decompose(x);
  return add_octaves(exponent, log_mantissa(mantissa));
}

// log(x * 2^octaves)
template <class V>
RL_INLINE V log_of_wide(Wide<V> x, V octaves = V{}) {
  const auto [mantissa, exponent] = decompose(x.high);
  const auto [high, low] = log_mantissa(mantissa);
  const V correction = isfinite(exponent) ? x.low / x.high : V{};
  return add_octaves<V>(exponent + octaves, {high, low + correction});
}

template <FloatVector V>
inline V log1p(V x) {
  return copysign(log_of_wide(ordered_sum(splat<V>(1), x)), x);
}

// log(mantissa) * kFactor
template <const auto& kFactor, class V>
RL_INLINE Wide<V> scaled_log_mantissa(V mantissa) {
  return wide_product(log_mantissa(mantissa), {term<kFactor, V>(0), term<kFactor, V>(1)});
}

template <FloatVector V>
inline V log2(V x) {
  const auto [mantissa, exponent] = decompose(x);
  const auto [high, low] = scaled_log_mantissa<kLog2OfE>(mantissa);
  return (exponent + high) + low;
}

template <FloatVector V>
inline V log10(V x) {
  const auto [mantissa, exponent] = decompose(x);
  // Only the last sum rounds noticeably, so a power of ten gives a whole number.
  const auto [high, low] = scaled_log_mantissa<kLog10OfE>(mantissa);
  const Wide<V> sum = ordered_sum(exponent * term<kLog10Of2, V>(0), high);
  const V result = sum.high + multiply_add(exponent, term<kLog10Of2, V>(1), sum.low + low);
  return isfinite(exponent) ? result : exponent;
}

}  // namespace rl::RL_ISA
