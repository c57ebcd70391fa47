// Turns uniform numbers into normal ones, 16 at a time, with the roundings of PyTorch's streams.
#pragma once

#include <algorithm>
#include <numbers>

#include "cpu/math/basic.h"

namespace rl::RL_ISA {

// Normal float32 streams depend on the last bit of their logarithm, sine and cosine, so these use
// the Cephes approximations with PyTorch's roundings, and not the functions of cpu/math.h.
using Floats = Vec<float, std::min(8, kVectorBytes / 4)>;
using Integers = Mask<Floats>;

RL_INLINE Floats fma(Floats a, float b, Floats c) { return fma(a, splat<Floats>(b), c); }

template <class... Rest>
RL_INLINE Floats stream_polynomial(Floats x, float leading, Rest... rest) {
  Floats sum = splat<Floats>(leading);
  ((sum = fma(sum, x, splat<Floats>(rest))), ...);
  return sum;
}

// For normal positive numbers.
RL_INLINE Floats stream_log(Floats value) {
  const Floats mantissa = Floats((Integers(value) & 0x7fffff) | 0x3f000000);
  const Integers doubled = mantissa < 0.707106781186547524f;
  const Floats exponent = cast_lanes<float>((Integers(value) >> 23) - 126 + doubled);
  const Floats x = (mantissa - 1) + Floats(Integers(mantissa) & doubled), square = x * x;
  const Floats series = stream_polynomial(x, 7.0376836292e-2f, -1.1514610310e-1f, 1.1676998740e-1f,
                                          -1.2420140846e-1f, 1.4249322787e-1f, -1.6668057665e-1f,
                                          2.0000714765e-1f, -2.4999993993e-1f, 3.3333331174e-1f);
  const Floats small = fma(square, -0.5f, fma(series * x, square, exponent * -2.12194440e-4f));
  return fma(exponent, 0.693359375f, x + small);
}

// For angles from 0 to 2 pi.
RL_INLINE std::pair<Floats, Floats> stream_cos_sin(Floats x) {
  const Integers octant = (cast_lanes<int32_t>(x * float(4 / std::numbers::pi)) + 1) & ~1;
  const Floats turns = cast_lanes<float>(octant);
  x = fma(turns, -0.78515625f, x);
  x = fma(turns, -2.4187564849853515625e-4f, x);
  x = fma(turns, -3.77489497744594108e-8f, x);
  const Floats square = x * x;
  const Floats even = stream_polynomial(square, 2.443315711809948e-5f, -1.388731625493765e-3f,
                                        4.166664568298827e-2f);
  const Floats odd =
      stream_polynomial(square, -1.9515295891e-4f, 8.3321608736e-3f, -1.6666654611e-1f);
  const Floats cosine = fma(even * square, square, square * -0.5f) + 1;
  const Floats sine = fma(odd * square, x, x);
  const Integers swapped = (octant & 2) != 0;
  return {Floats(Integers(swapped ? sine : cosine) ^ ((octant + 2) & 4) << 29),
          Floats(Integers(swapped ? cosine : sine) ^ (octant & 4) << 29)};
}

// In each 16, the first 8 give radii and the others angles.
inline void box_muller(float* values, int64_t count, float mean, float deviation) {
  for (float* block = values; block < values + count; block += 16) {
    for (float* at = block; at < block + 8; at += kLanes<Floats>) {
      const Floats square = -2 * stream_log(1 - load<Floats>(at));
      const Floats radius = each_lane([](float x) { return std::sqrt(x); }, square);
      const auto [cosine, sine] =
          stream_cos_sin(float(2 * std::numbers::pi) * load<Floats>(at + 8));
      store(at, fma(radius * cosine, deviation, splat<Floats>(mean)));
      store(at + 8, fma(radius * sine, deviation, splat<Floats>(mean)));
    }
  }
}

inline void box_muller(double* values, int64_t count, double mean, double deviation) {
  for (double* block = values; block < values + count; block += 16) {
    for (double* at = block; at < block + 8; ++at) {
      const double radius = std::sqrt(-2 * std::log(1 - at[0])),
                   angle = 2 * std::numbers::pi * at[8];
      at[0] = std::fma(radius * std::cos(angle), deviation, mean);
      at[8] = std::fma(radius * std::sin(angle), deviation, mean);
    }
  }
}

}  // namespace rl::RL_ISA
