// A complex number with plain arithmetic. std::complex calls the runtime for every product.
#pragma once

#include <cmath>

namespace rl {

template <class T>
struct Complex {
  T real, imag;

  Complex() = default;
  constexpr Complex(T real_part, T imag_part = T(0.0f)) : real(real_part), imag(imag_part) {}

  friend Complex operator-(Complex z) { return {-z.real, -z.imag}; }
  friend Complex operator+(Complex a, Complex b) { return {a.real + b.real, a.imag + b.imag}; }
  friend Complex operator-(Complex a, Complex b) { return {a.real - b.real, a.imag - b.imag}; }
  friend Complex operator*(Complex a, Complex b) {
    return {a.real * b.real - a.imag * b.imag, a.real * b.imag + a.imag * b.real};
  }
  // Smith's method: dividing through by the larger part keeps |b|^2 from overflowing.
  friend Complex operator/(Complex a, Complex b) {
    if (std::abs(b.real) >= std::abs(b.imag)) {
      if (b.real == 0) return {a.real / std::abs(b.real), a.imag / std::abs(b.imag)};
      const T ratio = b.imag / b.real, scale = 1 / (b.real + b.imag * ratio);
      return {(a.real + a.imag * ratio) * scale, (a.imag - a.real * ratio) * scale};
    }
    const T ratio = b.real / b.imag, scale = 1 / (b.imag + b.real * ratio);
    return {(a.real * ratio + a.imag) * scale, (a.imag * ratio - a.real) * scale};
  }
  friend bool operator==(Complex a, Complex b) { return a.real == b.real && a.imag == b.imag; }
};

template <class T>
inline constexpr bool kIsComplex = false;
template <class T>
inline constexpr bool kIsComplex<Complex<T>> = true;

}  // namespace rl
