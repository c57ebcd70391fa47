// The parts of any number, and the complex functions that follow from the library's.
// GPU kernels include this too, after a library of their own.
#pragma once

#include <numbers>

#include "cpu/math/complex_library.h"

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
