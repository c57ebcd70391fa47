// The circular functions and their inverses.
#pragma once

#include <numbers>

#include "cpu/math/polynomial.h"
#include "cpu/math/wide.h"

namespace rl::RL_ISA {

// An angle as a count of quarter turns, in the low bits, and a rest within about pi/4.
template <class V>
struct ReducedAngle {
  Bits<V> quarters;
  Wide<V> rest;
};

template <class V>
RL_INLINE ReducedAngle<V> reduce_angle(V x) {
  const V shifted = multiply_add(x, splat<V>(2 / std::numbers::pi), splat<V>(kRounder<V>));
  const V quarters = shifted - kRounder<V>;
  const auto take = [&](int piece, V from) {
    return multiply_add(quarters, -term<kHalfPi, V>(piece), from);
  };
  const V exact = take(0, x), rest = take(2, take(1, exact));
  // Only tan reads the low part.
  const Wide<V> second = exact_product(quarters, -term<kHalfPi, V>(1));
  const auto [high, low] = exact_sum(exact, second.high);
  return {Bits<V>(shifted), {rest, (high - rest) + (low + take(2, second.low))}};
}

template <class V>
RL_INLINE Mask<V> is_odd(Bits<V> count) {
  return Mask<V>(count << (kLaneBits<V> - 1)) < 0;
}

template <class V, class Function>
[[gnu::noinline]] V replace_lanes(Mask<V> chosen, V result, V x, Function function) {
  for (int i = 0; i < kLanes<V>; ++i) {
    if (chosen[i]) result[i] = function(x[i]);
  }
  return result;
}

// Applies `reduced` to |x|. Three pieces of pi/2 reach only so far, and only with a fused
// multiply-add; the C library takes the other angles.
template <class V, class Reduced, class Library>
RL_INLINE V of_angle(V x, Reduced reduced, Library library) {
  if constexpr (!kHasFusedMultiplyAdd) return each_lane(library, x);
  const V limit = by_precision<V>(0x1p17, 0x1p40), result = reduced(reduce_angle(abs(x)));
  if (all_below(abs(x), limit)) [[likely]] {
    return result;
  }
  return replace_lanes(abs(x) >= limit, result, x, library);
}

template <class V>
RL_INLINE V reduced_sine(Bits<V> quarters, V rest) {
  const V square = rest * rest;
  const V bend = multiply_add(polynomial<kCos>(square), square, splat<V>(-0.5));
  const V sine = odd_polynomial<kSin>(rest), cosine = multiply_add(bend, square, splat<V>(1));
  return flip_sign(is_odd<V>(quarters) ? cosine : sine, sign_of(V(quarters << (kLaneBits<V> - 2))));
}

template <class V>
RL_INLINE V reduced_tangent(ReducedAngle<V> angle) {
  const auto [rest, low] = angle.rest;
  const V square = rest * rest;
  const V bend = multiply_add(polynomial<kCos>(square), square, splat<V>(-0.5));
  const Wide<V> cosine = ordered_sum(splat<V>(1), multiply_add(bend, square, -low * rest));
  const Wide<V> sine =
      ordered_sum(rest, multiply_add(square * rest, polynomial<kSin>(square), low * cosine.high));
  const auto odd = is_odd<V>(angle.quarters);
  return wide_quotient<V>({odd ? -cosine.high : sine.high, odd ? -cosine.low : sine.low},
                          {odd ? sine.high : cosine.high, odd ? sine.low : cosine.low})
      .rounded();
}

template <FloatVector V>
RL_INLINE V sin(V x) {
  const auto reduced = [x](ReducedAngle<V> angle) {
    return flip_sign(reduced_sine(angle.quarters, angle.rest.high), sign_of(x));
  };
  return of_angle(x, reduced, [](auto lane) { return std::sin(lane); });
}

template <FloatVector V>
RL_INLINE V cos(V x) {
  const auto reduced = [](ReducedAngle<V> angle) {
    return reduced_sine(angle.quarters + 1, angle.rest.high);
  };
  return of_angle(x, reduced, [](auto lane) { return std::cos(lane); });
}

template <FloatVector V>
[[gnu::noinline]] V tan(V x) {
  const auto reduced = [x](ReducedAngle<V> angle) {
    return flip_sign(reduced_tangent(angle), sign_of(x));
  };
  return of_angle(x, reduced, [](auto lane) { return std::tan(lane); });
}

// quarters * pi/2 + x + x * square * P(square), for up to 2 quarters.
template <const auto& kTerms, class V>
RL_INLINE V unreduced_angle(V quarters, V x, V square) {
  const auto [high, low] = ordered_sum(quarters * term<kHalfPi, V>(0), x);
  const V small = multiply_add(quarters, term<kHalfPi, V>(1), low);
  return high + multiply_add(x * square, polynomial<kTerms>(square), small);
}

// Beyond a half, both use acos(x) = 2 asin(sqrt((1 - x) / 2)).
template <FloatVector V>
inline V asin(V x) {
  const V size = abs(x);
  const auto far = size > Lane<V>(0.5);
  const V square = far ? (1 - size) / 2 : x * x;
  const V head = far ? -2 * sqrt(square) : size;
  return copysign(unreduced_angle<kAsin>(far ? splat<V>(1) : V{}, head, square), x);
}

template <FloatVector V>
inline V acos(V x) {
  const auto far = abs(x) > Lane<V>(0.5);
  const V square = far ? (1 - abs(x)) / 2 : x * x;
  const V quarters = far ? 1 - copysign(splat<V>(1), x) : splat<V>(1);
  return unreduced_angle<kAsin>(quarters, far ? copysign(2 * sqrt(square), x) : -x, square);
}

// An angle of the first quadrant, as quarters * pi/2 + atan(slope) with |slope| <= 0.5.
template <class V>
struct Direction {
  V quarters, slope;
};

// Measures from the nearest of the two axes and the diagonal.
template <class V>
RL_INLINE Direction<V> direction_of(V rise, V run) {
  const auto steep = rise >= run + run, flat = run >= rise + rise;
  const V above = steep ? -run : flat ? rise : rise - run;
  const V along = steep ? rise : flat ? run : rise + run;
  return {steep ? splat<V>(1) : flat ? V{} : splat<V>(0.5), above / along};
}

template <FloatVector V>
inline V atan(V x) {
  const auto [quarters, slope] = direction_of(abs(x), splat<V>(1));
  return copysign(unreduced_angle<kAtan>(quarters, slope, slope * slope), x);
}

template <FloatVector V>
[[gnu::noinline]] V atan2(V y, V x) {
  const V rise = abs(y), run = abs(x), half = splat<V>(0.5);
  const V scale = at_most(rise, run) > 1 ? half : splat<V>(1);  // so that their sum is finite
  auto [quarters, slope] = direction_of(rise * scale, run * scale);
  // Two zeros, or two infinities, have no quotient.
  slope = rise == run ? V{} : slope;
  quarters = rise == run ? (run == 0 ? V{} : half) : quarters;
  quarters = signbit(x) ? 2 - quarters : quarters;
  return copysign(unreduced_angle<kAtan>(quarters, flip_sign(slope, sign_of(x)), slope * slope), y);
}

}  // namespace rl::RL_ISA
