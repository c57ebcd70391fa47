// Signs, rounding, roots and exponents: all the math that needs an instruction set's own help.
#pragma once

#include <cmath>
#include <concepts>
#include <limits>

#include "cpu/vec.h"

namespace rl::RL_ISA {

// Real scalars go to the C library.
using std::acos, std::acosh, std::asin, std::asinh, std::atan, std::atan2, std::atanh, std::ceil,
    std::copysign, std::cos, std::cosh, std::erf, std::erfc, std::exp, std::exp2, std::expm1,
    std::floor, std::fma, std::fmod, std::hypot, std::log, std::log10, std::log1p, std::log2,
    std::logb, std::nextafter, std::pow, std::rint, std::sin, std::sinh, std::sqrt, std::tan,
    std::tanh, std::trunc;

template <class V>
concept Real = std::is_arithmetic_v<Lane<V>>;
template <class V>
concept Floating = std::floating_point<Lane<V>>;
template <class V>
concept FloatVector = Vector<V> && Floating<V>;

template <class V>
inline constexpr bool kIsSingle = std::is_same_v<Lane<V>, float>;
template <class V>
using Bits = Vec<std::conditional_t<kIsSingle<V>, uint32_t, uint64_t>>;
template <class V>
inline constexpr int kLaneBits = 8 * sizeof(Lane<V>);
template <class V>
inline constexpr int kMantissaBits = std::numeric_limits<Lane<V>>::digits - 1;
template <class V>
inline constexpr int kExponentBias = std::numeric_limits<Lane<V>>::max_exponent - 1;
template <class V>
inline constexpr Lane<V> kInfinite = std::numeric_limits<Lane<V>>::infinity();
template <class V>
inline constexpr Lane<V> kNotANumber = std::numeric_limits<Lane<V>>::quiet_NaN();
// From here up, every number is whole.
template <class V>
inline constexpr Lane<V> kFirstWhole = uint64_t(1) << kMantissaBits<V>;
// Adding this to a small number rounds it to a whole one, held in the low bits of the sum.
template <class V>
inline constexpr Lane<V> kRounder = kFirstWhole<V> * 3 / 2;

template <class V>
RL_INLINE V by_precision(double for_single, double for_double) {
  return splat<V>(kIsSingle<V> ? for_single : for_double);
}

// One instruction on V. AVX-512's go through a full mask, which compiles to the plain form, because
// GCC 12 warns of an uninitialised variable inside the unmasked intrinsics.
#if defined(__AVX512F__)
#define RL_SINGLE(x86, arm, ...) _mm512_maskz_##x86##_ps(0xffff, __VA_ARGS__)
#define RL_DOUBLE(x86, arm, ...) _mm512_maskz_##x86##_pd(0xff, __VA_ARGS__)
#elif defined(__AVX2__)
#define RL_SINGLE(x86, arm, ...) _mm256_##x86##_ps(__VA_ARGS__)
#define RL_DOUBLE(x86, arm, ...) _mm256_##x86##_pd(__VA_ARGS__)
#elif defined(__x86_64__)
#define RL_SINGLE(x86, arm, ...) _mm_##x86##_ps(__VA_ARGS__)
#define RL_DOUBLE(x86, arm, ...) _mm_##x86##_pd(__VA_ARGS__)
#else
#define RL_SINGLE(x86, arm, ...) arm##_f32(__VA_ARGS__)
#define RL_DOUBLE(x86, arm, ...) arm##_f64(__VA_ARGS__)
#endif
#define RL_RETURN_NATIVE(...)      \
  if constexpr (kIsSingle<V>) {    \
    return RL_SINGLE(__VA_ARGS__); \
  } else {                         \
    return RL_DOUBLE(__VA_ARGS__); \
  }

template <FloatVector V>
RL_INLINE Bits<V> sign_of(V x) {
  return Bits<V>(x) & Bits<V>(-V{});
}

template <FloatVector V>
RL_INLINE V flip_sign(V x, Bits<V> sign) {
  return V(Bits<V>(x) ^ sign);
}

template <Real V>
RL_INLINE V abs(V x) {
  if constexpr (FloatVector<V>) {
    return V(Bits<V>(x) & ~Bits<V>(-V{}));
  } else if constexpr (Floating<V>) {
    return std::fabs(x);
  } else if constexpr (std::is_unsigned_v<Lane<V>>) {
    return x;
  } else {
    // Negated as unsigned, so that the most negative number wraps.
    using Unsigned = std::make_unsigned_t<Lane<V>>;
    return x < 0 ? V(-std::conditional_t<Vector<V>, Vec<Unsigned, kLanes<V>>, Unsigned>(x)) : x;
  }
}

template <FloatVector V>
RL_INLINE V copysign(V magnitude, V sign) {
  return flip_sign(abs(magnitude), sign_of(sign));
}

template <Real V>
RL_INLINE Mask<V> isnan(V x) {
  return x != x;
}

template <Real V>
RL_INLINE Mask<V> isinf([[maybe_unused]] V x) {
  if constexpr (Floating<V>) return abs(x) == kInfinite<V>;
  return Mask<V>{};
}

template <Real V>
RL_INLINE Mask<V> isfinite([[maybe_unused]] V x) {
  if constexpr (Floating<V>) return abs(x) < kInfinite<V>;
  return V{} == V{};
}

template <Real V>
RL_INLINE Mask<V> signbit([[maybe_unused]] V x) {
  if constexpr (std::is_unsigned_v<Lane<V>>) {
    return Mask<V>{};
  } else if constexpr (Vector<V>) {
    return Mask<V>(x) < 0;
  } else {
    return std::signbit(x);
  }
}

// These keep a NaN in `x`.
template <FloatVector V>
RL_INLINE V at_most(V x, V limit) {
  RL_RETURN_NATIVE(min, vminq, limit, x)
}

template <FloatVector V>
RL_INLINE V at_least(V x, V limit) {
  RL_RETURN_NATIVE(max, vmaxq, limit, x)
}

template <FloatVector V>
RL_INLINE V within(V x, V limit) {
  return at_least(at_most(x, limit), -limit);
}

// Whether x < limit in every lane, which a NaN fails.
template <FloatVector V>
RL_INLINE bool all_below(V x, V limit) {
#if defined(__AVX512F__)
  if constexpr (kIsSingle<V>) return _mm512_cmp_ps_mask(x, limit, _CMP_NLT_UQ) == 0;
  if constexpr (!kIsSingle<V>) return _mm512_cmp_pd_mask(x, limit, _CMP_NLT_UQ) == 0;
#elif defined(__x86_64__)
  const int below = [&]() -> int { RL_RETURN_NATIVE(movemask, , V(x < limit)) }();
  return below + 1 == 1 << kLanes<V>;
#else
  return !any(!(x < limit));
#endif
}

template <FloatVector V>
RL_INLINE V sqrt(V x) {
  RL_RETURN_NATIVE(sqrt, vsqrtq, x)
}

template <Floating V>
RL_INLINE V rsqrt(V x) {
  return 1 / sqrt(x);
}

// In the order of x86's encoding.
enum Rounding { kToNearest, kDownward, kUpward, kTowardZero };

template <Rounding kMode, FloatVector V>
RL_INLINE V round_to_whole(V x) {
#if defined(__AVX512F__)
  RL_RETURN_NATIVE(roundscale, , x, int(kMode) | _MM_FROUND_NO_EXC)
#elif defined(__AVX2__)
  RL_RETURN_NATIVE(round, , x, int(kMode) | _MM_FROUND_NO_EXC)
#elif defined(__aarch64__)
  switch (kMode) {
    case kToNearest:
      RL_RETURN_NATIVE(, vrndnq, x)
    case kDownward:
      RL_RETURN_NATIVE(, vrndmq, x)
    case kUpward:
      RL_RETURN_NATIVE(, vrndpq, x)
    default:
      RL_RETURN_NATIVE(, vrndq, x)
  }
#else
  const V size = abs(x);
  V whole = (size + kFirstWhole<V>)-kFirstWhole<V>;
  if constexpr (kMode == kTowardZero) whole = whole > size ? whole - 1 : whole;
  whole = copysign(whole, x);
  if constexpr (kMode == kDownward) whole = whole > x ? whole - 1 : whole;
  if constexpr (kMode == kUpward) whole = whole < x ? copysign(whole + 1, x) : whole;
  return size < kFirstWhole<V> ? whole : x;
#endif
}

template <FloatVector V>
RL_INLINE V rint(V x) {
  return round_to_whole<kToNearest>(x);
}

template <FloatVector V>
RL_INLINE V floor(V x) {
  return round_to_whole<kDownward>(x);
}

template <FloatVector V>
RL_INLINE V ceil(V x) {
  return round_to_whole<kUpward>(x);
}

template <FloatVector V>
RL_INLINE V trunc(V x) {
  return round_to_whole<kTowardZero>(x);
}

// 2^n, for a whole n that gives a normal number.
template <FloatVector V>
RL_INLINE V power_of_two(V n) {
  return V(Bits<V>(n + (kRounder<V> + kExponentBias<V>)) << kMantissaBits<V>);
}

// x * 2^n, for x near 1 and a whole n smaller than twice the largest exponent.
template <FloatVector V>
RL_INLINE V scale_by_exponent(V x, V n) {
#if defined(__AVX512F__)
  RL_RETURN_NATIVE(scalef, , x, n)
#else
  const Bits<V> both = Bits<V>(n + (kRounder<V> + 2 * kExponentBias<V>)), half = both >> 1;
  return x * V(half << kMantissaBits<V>) * V((both - half) << kMantissaBits<V>);
#endif
}

template <Floating V>
RL_INLINE V ldexp(V x, V exponent) {
  if constexpr (!Vector<V>) {
    return ldexp(splat<Vec<V>>(x), splat<Vec<V>>(exponent))[0];
  } else {
    // The largest step comes last, so that a subnormal result is rounded once.
    const V limit = splat<V>(kExponentBias<V> - 1);
    const V last = within(exponent, limit), middle = within(exponent - last, limit);
    const V first = within(exponent - last - middle, limit);
    const V result = x * power_of_two(first) * power_of_two(middle) * power_of_two(last);
    return isnan(exponent) ? exponent : result;
  }
}

// x = mantissa * 2^exponent, with the mantissa in [0.75, 1.5). For zero, infinity, NaN and negative
// numbers, exponent + log2(mantissa) is still what log2(x) should be.
template <class V>
struct Decomposed {
  V mantissa, exponent;
};

template <FloatVector V>
RL_INLINE Decomposed<V> decompose(V x) {
#if defined(__AVX512F__)
  const auto exponent_of = [](V value) -> V { RL_RETURN_NATIVE(getexp, , value) };
  const V mantissa = [x]() -> V {
    RL_RETURN_NATIVE(getmant, , x, _MM_MANT_NORM_p75_1p5, _MM_MANT_SIGN_nan)
  }();
  // The mantissa of -0.0 comes back as -1.
  return {abs(mantissa), exponent_of(x) - exponent_of(mantissa)};
#else
  const auto of_normal = [](V value) -> Decomposed<V> {
    const Bits<V> one = Bits<V>(splat<V>(1));
    const Bits<V> biased = (Bits<V>(value) + (one - Bits<V>(splat<V>(0.75)))) >> kMantissaBits<V>;
    return {V(Bits<V>(value) + one - (biased << kMantissaBits<V>)),
            V(biased | Bits<V>(splat<V>(kRounder<V>))) - (kRounder<V> + kExponentBias<V>)};
  };
  const auto tiny = x < std::numeric_limits<Lane<V>>::min();
  if (all_below(V(Bits<V>(x) | Bits<V>(tiny)), splat<V>(kInfinite<V>))) [[likely]] {
    return of_normal(x);
  }
  const auto [mantissa, exponent] = of_normal(tiny ? x * kFirstWhole<V> : x);
  const auto ordinary = (x > 0) & (x < kInfinite<V>);
  const V special = x == 0 ? splat<V>(-kInfinite<V>) : x < 0 ? splat<V>(kNotANumber<V>) : x;
  return {ordinary ? mantissa : splat<V>(1),
          ordinary ? (tiny ? exponent - kMantissaBits<V> : exponent) : special};
#endif
}

#undef RL_RETURN_NATIVE
#undef RL_DOUBLE
#undef RL_SINGLE

template <FloatVector V>
RL_INLINE V fma(V a, V b, V c) {
  if constexpr (kHasFusedMultiplyAdd) return multiply_add(a, b, c);
  return each_lane([](auto... lanes) { return std::fma(lanes...); }, a, b, c);
}

template <FloatVector V>
[[gnu::noinline]] V fmod_by_lanes(V a, V b) {
  return each_lane([](auto... lanes) { return std::fmod(lanes...); }, a, b);
}

// Exact, since a fused product loses nothing of what a rounded quotient leaves. Each round takes
// as many bits from a large quotient as a number holds.
template <FloatVector V>
RL_INLINE V fmod(V a, V b) {
  const V divisor = abs(b);
  V count = trunc(abs(a) / divisor), rest = multiply_add(-count, divisor, abs(a));
  if (!kHasFusedMultiplyAdd || any(isinf(count) | isinf(b))) [[unlikely]] {
    return fmod_by_lanes(a, b);
  }
  while (any(abs(count) >= kFirstWhole<V>)) {
    count = trunc(rest / divisor);
    rest = multiply_add(-count, divisor, rest);
  }
  return copysign(rest < 0 ? rest + divisor : rest, a);
}

template <FloatVector V>
RL_INLINE V nextafter(V from, V toward) {
  const Bits<V> bits = Bits<V>(from);
  const V beside = V((from < toward) == (from > 0) ? bits + 1 : bits - 1);
  const V moved = from == 0 ? V(sign_of(toward) | 1) : beside;
  return isnan(from) | isnan(toward) ? from + toward : from == toward ? toward : moved;
}

template <FloatVector V>
[[gnu::noinline]] V logb(V x) {
  return each_lane([](auto lane) { return std::logb(lane); }, x);
}

// Plain lgamma writes the sign to a global, which threads would race for.
template <Floating V>
[[gnu::noinline]] V lgamma(V x) {
  return each_lane(
      [](Lane<V> lane) {
        int sign;
        return Lane<V>(kIsSingle<V> ? ::lgammaf_r(float(lane), &sign) : ::lgamma_r(lane, &sign));
      },
      x);
}

// Processors have no shift of bytes, so they move in pairs, less the bits that crossed over.
template <class V>
RL_INLINE V shifted_alike(V value, int count, bool is_left) {
  if constexpr (sizeof(Lane<V>) > 1) {
    return is_left ? value << count : value >> count;
  } else {
    const auto pairs = std::bit_cast<Vec<uint16_t, kLanes<V> / 2>>(value);
    const V moved = std::bit_cast<V>(is_left ? pairs << count : pairs >> count);
    const V kept = moved & splat<V>(Lane<V>(is_left ? 0xff << count : 0xff >> count));
    const V sign = splat<V>(Lane<V>(std::is_signed_v<Lane<V>> && !is_left ? 0x80 >> count : 0));
    return (kept ^ sign) - sign;
  }
}

}  // namespace rl::RL_ISA
