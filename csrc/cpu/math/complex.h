// Functions of one complex number, and the parts of any number.
// These call the C library directly: <complex> is slow to compile, and the linker would share its
// functions between instruction sets.
#pragma once

#include <numbers>

#include "cpu/math/basic.h"

namespace rl::RL_ISA {

template <class V>
RL_INLINE V conj(V x) {
  if constexpr (kIsComplex<V>) x.imag = -x.imag;
  return x;
}

template <class V>
RL_INLINE V real(V x) {
  if constexpr (kIsComplex<V>) x.imag = 0;
  return x;
}

template <class V>
RL_INLINE V imag([[maybe_unused]] V x) {
  if constexpr (kIsComplex<V>) return V(x.imag);
  return V{};
}

template <class T>
RL_INLINE Complex<T> abs(Complex<T> z) {
  return std::hypot(z.real, z.imag);
}

template <class T>
RL_INLINE Complex<T> atan2(Complex<T> y, Complex<T> x) {
  return std::atan2(y.real, x.real);
}

template <class T>
RL_INLINE bool isnan(Complex<T> z) {
  return isnan(z.real) || isnan(z.imag);
}

template <class T>
RL_INLINE bool isinf(Complex<T> z) {
  return isinf(z.real) || isinf(z.imag);
}

template <class T>
RL_INLINE bool isfinite(Complex<T> z) {
  return isfinite(z.real) && isfinite(z.imag);
}

RL_INLINE auto to_c(Complex<float> z) { return read<__complex__ float>(&z); }
RL_INLINE auto to_c(Complex<double> z) { return read<__complex__ double>(&z); }

#define RL_FROM_C_LIBRARY(name)                              \
  template <class T, std::same_as<Complex<T>>... Rest>       \
  inline Complex<T> name(Complex<T> z, Rest... rest) {       \
    decltype(to_c(z)) result;                                \
    if constexpr (kIsSingle<T>) {                            \
      result = __builtin_c##name##f(to_c(z), to_c(rest)...); \
    } else {                                                 \
      result = __builtin_c##name(to_c(z), to_c(rest)...);    \
    }                                                        \
    return read<Complex<T>>(&result);                        \
  }
RL_FROM_C_LIBRARY(exp)
RL_FROM_C_LIBRARY(log)
RL_FROM_C_LIBRARY(pow)
RL_FROM_C_LIBRARY(sqrt)
RL_FROM_C_LIBRARY(sin)
RL_FROM_C_LIBRARY(cos)
RL_FROM_C_LIBRARY(tan)
RL_FROM_C_LIBRARY(asin)
RL_FROM_C_LIBRARY(acos)
RL_FROM_C_LIBRARY(atan)
RL_FROM_C_LIBRARY(sinh)
RL_FROM_C_LIBRARY(cosh)
RL_FROM_C_LIBRARY(tanh)
RL_FROM_C_LIBRARY(asinh)
RL_FROM_C_LIBRARY(acosh)
RL_FROM_C_LIBRARY(atanh)
#undef RL_FROM_C_LIBRARY

// Part by part: a complex product would turn an infinity into NaN.
template <class T>
RL_INLINE Complex<T> times_real(Complex<T> z, double factor) {
  return {T(z.real * factor), T(z.imag * factor)};
}

template <class T>
inline Complex<T> exp2(Complex<T> z) {
  return exp(times_real(z, std::numbers::ln2_v<T>));
}

template <class T>
inline Complex<T> log2(Complex<T> z) {
  return times_real(log(z), std::numbers::log2e);
}

template <class T>
inline Complex<T> log10(Complex<T> z) {
  return times_real(log(z), std::numbers::log10e);
}

template <class T>
inline Complex<T> rsqrt(Complex<T> z) {
  return Complex<T>(1) / sqrt(z);
}

template <class T>
inline Complex<T> expm1(Complex<T> z) {
  const T half_sine = std::sin(z.imag / 2);  // cos(y) - 1 = -2 sin(y / 2)^2, without cancelling
  return {std::expm1(z.real) * std::cos(z.imag) - 2 * half_sine * half_sine,
          std::exp(z.real) * std::sin(z.imag)};
}

template <class T>
inline Complex<T> log1p(Complex<T> z) {
  const auto [x, y] = z;
  if (!(abs(x) < T(0.5) && abs(y) < T(0.5))) return log(Complex<T>(1 + x, y));
  return {std::log1p(x * (2 + x) + y * y) / 2, std::atan2(y, 1 + x)};
}

}  // namespace rl::RL_ISA
