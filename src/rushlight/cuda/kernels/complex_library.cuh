// The complex functions that C's library has and CUDA's lacks. Only numbers.cuh includes this.
// The inverse ones follow Kahan, "Branch cuts for complex elementary functions" (1987).
#pragma once

namespace rl::gpu {

template <class T>
RL_INLINE Complex<T> times_i(Complex<T> z) {
  return {-z.imag, z.real};
}

template <class T>
RL_INLINE Complex<T> over_i(Complex<T> z) {
  return {z.imag, -z.real};
}

// A product in which an exact zero beats an infinity.
template <class T>
RL_INLINE T scaled(T size, T factor) {
  return factor == 0 ? factor * copysign(T(1), size) : size * factor;
}

template <class T>
inline Complex<T> exp(Complex<T> z) {
  if (z.real == -T(HUGE_VAL) && !isfinite(z.imag)) return {0, 0};
  const T size = exp(z.real);
  return {size * cos(z.imag), scaled(size, sin(z.imag))};
}

template <class T>
inline Complex<T> log(Complex<T> z) {
  const T large = fmax(abs(z.real), abs(z.imag)), small = fmin(abs(z.real), abs(z.imag));
  const bool is_near_one = large > T(0.7) && large < T(1.4) && !isnan(z.real + z.imag);
  const T size = is_near_one ? log1p(fma(small, small, (large - 1) * (large + 1))) / 2
                 : large > 2 ? log(hypot(z.real / 2, z.imag / 2)) + std::numbers::ln2_v<T>
                             : log(hypot(z.real, z.imag));
  return {size, atan2(z.imag, z.real)};
}

// The exponential magnifies the logarithm's rounding, which in single precision would show.
template <class T>
inline Complex<T> pow(Complex<T> base, Complex<T> exponent) {
  using Wide = Complex<double>;
  return convert<Complex<T>>(exp(convert<Wide>(exponent) * log(convert<Wide>(base))));
}

template <class T>
inline Complex<T> sqrt(Complex<T> z) {
  if (isinf(z.imag) || (z.real == 0 && z.imag == 0)) return {abs(z.imag), z.imag};
  const T shrink = abs(z.real) > 1 || abs(z.imag) > 1 ? T(0.25) : T(4);
  const T x = abs(z.real) * shrink, root = sqrt((x + hypot(x, z.imag * shrink)) / 2) / sqrt(shrink);
  const T rest = z.imag / (2 * root);
  return z.real >= 0 ? Complex<T>(root, rest) : Complex<T>(abs(rest), copysign(root, z.imag));
}

template <class T>
inline Complex<T> sinh(Complex<T> z) {
  return {z.real == 0 && !isfinite(z.imag) ? z.real : sinh(z.real) * cos(z.imag),
          scaled(cosh(z.real), sin(z.imag))};
}

template <class T>
inline Complex<T> cosh(Complex<T> z) {
  return {cosh(z.real) * cos(z.imag),
          z.real == 0 && !isfinite(z.imag) ? z.real : scaled(sinh(z.real), sin(z.imag))};
}

template <class T>
inline Complex<T> tanh(Complex<T> z) {
  if (abs(z.real) > 20) {
    const T fading = isinf(z.real) ? 0 : 4 * sin(z.imag) * cos(z.imag) * exp(-2 * abs(z.real));
    return {copysign(T(1), z.real), fading};
  }
  const T s = sinh(z.real), c = cos(z.imag), bottom = s * s + c * c;
  return {s * cosh(z.real) / bottom, z.imag == 0 ? z.imag : sin(z.imag) * c / bottom};
}

// From here out, the 1 in the inverse functions is lost in rounding, and squares may overflow.
template <class T>
RL_INLINE bool is_far(Complex<T> z) {
  return abs(z.real) > T(1e9) || abs(z.imag) > T(1e9);
}

template <class T>
inline Complex<T> asin(Complex<T> z) {
  if (is_far(z)) {
    return {atan2(z.real, abs(z.imag)), copysign(log(z).real + std::numbers::ln2_v<T>, z.imag)};
  }
  const Complex<T> a = sqrt(Complex<T>(1 - z.real, -z.imag));
  const Complex<T> b = sqrt(Complex<T>(1 + z.real, z.imag));
  return {atan2(z.real, a.real * b.real - a.imag * b.imag),
          asinh(a.real * b.imag - a.imag * b.real)};
}

template <class T>
inline Complex<T> acos(Complex<T> z) {
  if (is_far(z)) return {atan2(abs(z.imag), z.real), -asin(z).imag};
  const Complex<T> a = sqrt(Complex<T>(1 - z.real, -z.imag));
  const Complex<T> b = sqrt(Complex<T>(1 + z.real, z.imag));
  return {2 * atan2(a.real, b.real), asinh(b.real * a.imag - b.imag * a.real)};
}

template <class T>
inline Complex<T> acosh(Complex<T> z) {
  const Complex<T> angle = acos(z);
  return {abs(angle.imag), copysign(angle.real, z.imag)};
}

template <class T>
inline Complex<T> atanh(Complex<T> z) {
  const T x = abs(z.real), y = z.imag;
  if (is_far(z)) {
    const T size = hypot(x, y), quarter_turn = isnan(y) ? y : T(std::numbers::pi / 2);
    return {copysign(isinf(size) ? 0 : x / size / size, z.real), copysign(quarter_turn, y)};
  }
  const T size = x == 1 ? log(sqrt(hypot(T(2), y)) / sqrt(abs(y))) * 4
                        : log1p(4 * x / ((1 - x) * (1 - x) + y * y));
  return {copysign(size / 4, z.real), atan2(2 * y, (1 - x) * (1 + x) - y * y) / 2};
}

#define RL_TURNED(name, ...)             \
  template <class T>                     \
  inline Complex<T> name(Complex<T> z) { \
    return __VA_ARGS__;                  \
  }
RL_TURNED(sin, over_i(sinh(times_i(z))))
RL_TURNED(cos, cosh(times_i(z)))
RL_TURNED(tan, over_i(tanh(times_i(z))))
RL_TURNED(asinh, over_i(asin(times_i(z))))
RL_TURNED(atan, over_i(atanh(times_i(z))))
#undef RL_TURNED

}  // namespace rl::gpu
