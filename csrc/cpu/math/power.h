// pow and hypot.
#pragma once

#include "cpu/math/exponential.h"

namespace rl::RL_ISA {

// log(x) with about ten bits to spare, which exp() uses up when the power is large.
// The high part is not finite unless x is finite and positive.
template <class V>
RL_INLINE Wide<V> wide_log(V x) {
  const auto [mantissa, exponent] = decompose(x);
  const Wide<V> ratio = wide_quotient<V>({mantissa - 1, -V{}}, ordered_sum(splat<V>(1), mantissa));
  const V head = ratio.high;
  const Wide<V> square = exact_product(head, head);
  // 2 atanh(head) = 2 head + head^3 factor
  const V series = polynomial<kWideLog>(square.high), two_thirds = term<kTwoThirds, V>(0);
  const V factor = multiply_add(square.high, series, two_thirds);
  const V factor_low = multiply_add(square.high, series, two_thirds - factor) +
                       multiply_add(square.low, series, term<kTwoThirds, V>(1));
  const Wide<V> cubic = wide_product(wide_product(square, head), {factor, factor_low});
  const V half_slope = multiply_add(square.high, square.high, square.high) + 1;

  const Wide<V> linear = ordered_sum(exponent * term<kLn2, V>(0), head + head);
  const Wide<V> sum = ordered_sum(linear.high, cubic.high);
  const V low = multiply_add(ratio.low + ratio.low, half_slope, cubic.low) + (linear.low + sum.low);
  return {sum.high, multiply_add(exponent, term<kLn2, V>(1), low)};
}

template <class V>
RL_INLINE V exp_of_wide(Wide<V> x) {
  const V octaves = octaves_in(x.high);
  return scale_by_exponent(wide_exp_mantissa(x, octaves).rounded(), octaves);
}

// Turns exp(y log|x|) into pow(x, y), for any x and y.
template <class V>
RL_INLINE V with_special_powers(V x, V y, V logarithm, V power) {
  const V size = abs(x), one = splat<V>(1);
  const V extreme = (size > 1) == (y > 0) ? splat<V>(kInfinite<V>) : V{};
  power = abs(logarithm) < exp_limit<V>() ? power : extreme;
  power = size == 1 ? one : power;
  const auto whole = rint(y) == y;
  power = whole & (rint(y / 2) != y / 2) ? copysign(power, x) : power;
  const auto undefined = isnan(x) | isnan(y) | ((x < 0) & isfinite(x) & ~whole);
  return (x == 1) | (y == 0) ? one : undefined ? splat<V>(kNotANumber<V>) : power;
}

template <FloatVector V>
[[gnu::noinline]] V pow(V x, V y) {
  if constexpr (!kHasFusedMultiplyAdd) {
    return each_lane([](auto... lanes) { return std::pow(lanes...); }, x, y);
  } else {
    const Wide<V> logarithm = wide_product(wide_log(abs(x)), y);
    const V power = exp_of_wide(logarithm);
    // The mask of a negative x reads as NaN.
    const V size = V(Bits<V>(abs(logarithm.high)) | Bits<V>(signbit(x)));
    if (all_below(size, exp_limit<V>())) [[likely]] {
      return power;
    }
    return with_special_powers(x, y, logarithm.high, power);
  }
}

template <FloatVector V>
inline V hypot(V x, V y) {
  // Scaling by a power of two keeps the squares from overflowing or vanishing.
  const V size = abs(x) + abs(y), edge = by_precision<V>(0x1p40, 0x1p400);
  const V step = by_precision<V>(0x1p90, 0x1p700), one = splat<V>(1);
  const V scale = size > edge ? 1 / step : size < 1 / edge ? step : one;
  const V unscale = size > edge ? step : size < 1 / edge ? 1 / step : one;
  const V a = x * scale, b = y * scale;
  return isinf(x) | isinf(y) ? splat<V>(kInfinite<V>) : sqrt(multiply_add(a, a, b * b)) * unscale;
}

}  // namespace rl::RL_ISA
