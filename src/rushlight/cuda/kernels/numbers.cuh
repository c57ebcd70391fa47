// Element types and what formulas call, for one element at a time.
#pragma once

// clang-format off: each of these needs those before it.
#include "standard.cuh"
#include "base/complex.h"
#include "base/narrow_float.h"
// clang-format on

#ifdef __CUDACC_RTC__
template <>
__forceinline__ rl::Half::NarrowFloat(float value) {
  asm("cvt.rn.f16.f32 %0, %1;" : "=h"(bits) : "f"(value));
}
template <>
__forceinline__ rl::Half::operator float() const {
  float value;
  asm("cvt.f32.f16 %0, %1;" : "=f"(value) : "h"(bits));
  return value;
}
#endif

#include "base/convert.h"

#define RL_ISA gpu
#define RL_INLINE __forceinline__
// A formula with branches is long. With a copy for each lane, NVRTC takes many seconds over it.
#ifdef __CUDACC_RTC__
#define RL_CALLED __noinline__
#else
#define RL_CALLED inline
#endif

namespace rl::gpu {

using ::acos, ::acosh, ::asin, ::asinh, ::atan, ::atan2, ::atanh, ::cos, ::cosh, ::exp, ::exp2,
    ::expm1, ::log, ::log10, ::log1p, ::log2, ::pow, ::sin, ::sinh, ::sqrt, ::tan, ::tanh;

template <class V>
using Lane = V;
template <class V>
using Mask = bool;
template <class T>
concept Floating = std::is_floating_point_v<T>;
template <class T>
concept Real = Floating<T> || std::is_integral_v<T>;

template <class V, class Number>
RL_INLINE V splat(Number number) {
  return convert<V>(number);
}

RL_INLINE bool any(bool mask) { return mask; }

template <class T>
RL_INLINE T lesser(T a, T b) {
  return b < a ? b : a;
}

template <Real T>
RL_INLINE T abs(T x) {
  if constexpr (Floating<T>) {
    return std::abs(x);
  } else {
    return x > 0 || std::is_unsigned_v<T> ? x : T(0 - uint64_t(x));
  }
}

template <Real T>
RL_INLINE bool isnan(T x) {
  return x != x;
}

template <Real T>
RL_INLINE bool isinf([[maybe_unused]] T x) {
  if constexpr (Floating<T>) return abs(x) == T(HUGE_VAL);
  return false;
}

template <Real T>
RL_INLINE bool isfinite(T x) {
  return !isinf(x) && !isnan(x);
}

template <Real T>
RL_INLINE bool signbit(T x) {
  if constexpr (Floating<T>) return copysign(T(1), x) < 0;
  return x != 0 && !(x > 0);
}

template <class V>
RL_INLINE V multiply_add(V a, V b, V c) {
  if constexpr (Floating<V>) return fma(a, b, c);
  return V(a * b + c);
}

template <Floating T>
RL_INLINE T rsqrt(T x) {
  return 1 / sqrt(x);
}

template <Floating T>
RL_INLINE T ldexp(T x, T exponent) {
  return isnan(exponent) ? exponent : ::ldexp(x, int(fmax(fmin(exponent, T(4096)), T(-4096))));
}

}  // namespace rl::gpu

// clang-format off
#include "complex_library.cuh"
#include "cpu/math/complex.h"
#include "cpu/math/vocabulary.h"
// clang-format on

namespace rl::gpu {

template <class V>
RL_INLINE V divide(V top, V bottom) {
  if constexpr (kIsInteger<V>) {
    return divide_integers(top, bottom);
  } else {
    return top / bottom;
  }
}

}  // namespace rl::gpu
