// What NVRTC gives a kernel, for the host's compiler. threads.cpp runs the result.
#pragma once

#define __forceinline__ inline
#define __global__
#define __grid_constant__
#define __launch_bounds__(threads)
#define __shared__ static  // blocks run one after another
#define memcpy __builtin_memcpy

struct Index {
  unsigned x;
};
extern "C" Index threadIdx, blockIdx;
extern "C" void __syncthreads();
extern "C" unsigned __match_any_sync(unsigned lanes, int value);
// The kernels call these from all of a block's threads, so a barrier can stand in for them.
inline void __syncwarp() { __syncthreads(); }
inline void __threadfence() {}
// Blocks run one after another, so what one waits for would never come.
inline void __nanosleep(unsigned) { __builtin_trap(); }
inline int __popc(unsigned bits) {
  int count = 0;
  for (; bits; bits &= bits - 1) ++count;
  return count;
}

namespace std {
template <class T>
class initializer_list {
  const T* first_;
  decltype(sizeof(0)) count_;

 public:
  constexpr const T* begin() const { return first_; }
  constexpr const T* end() const { return first_ + count_; }
};
}  // namespace std

inline unsigned __umulhi(unsigned a, unsigned b) { return (unsigned long long)a * b >> 32; }

template <class T>
T atomicAdd(T* target, T value) {
  const T old = *target;
  return *target = old + value, old;
}

template <class T>
T atomicCAS(T* target, T expected, T value) {
  const T old = *target;
  return *target = old == expected ? value : old, old;
}

#define UNARY(name)                                             \
  inline float name(float x) { return __builtin_##name##f(x); } \
  inline double name(double x) { return __builtin_##name(x); }
#define BINARY(name)                                                        \
  inline float name(float x, float y) { return __builtin_##name##f(x, y); } \
  inline double name(double x, double y) { return __builtin_##name(x, y); }
// clang-format off
UNARY(acos) UNARY(acosh) UNARY(asin) UNARY(asinh) UNARY(atan) UNARY(atanh) UNARY(ceil) UNARY(cos)
UNARY(cosh) UNARY(erf) UNARY(erfc) UNARY(exp) UNARY(exp2) UNARY(expm1) UNARY(fabs) UNARY(floor)
UNARY(lgamma) UNARY(log) UNARY(log10) UNARY(log1p) UNARY(log2) UNARY(logb) UNARY(rint) UNARY(sin)
UNARY(sinh) UNARY(sqrt) UNARY(tan) UNARY(tanh) UNARY(trunc)
BINARY(atan2) BINARY(copysign) BINARY(fmax) BINARY(fmin) BINARY(fmod) BINARY(hypot)
BINARY(nextafter) BINARY(pow)
inline float fabsf(float x) { return fabs(x); }
// clang-format on
inline float fma(float a, float b, float c) { return __builtin_fmaf(a, b, c); }
inline double fma(double a, double b, double c) { return __builtin_fma(a, b, c); }
inline float ldexp(float x, int n) { return __builtin_ldexpf(x, n); }
inline double ldexp(double x, int n) { return __builtin_ldexp(x, n); }

template <class T>
void sincospi(T turns, T* sine, T* cosine) {
  *sine = T(sin(3.14159265358979323846 * turns)), *cosine = T(cos(3.14159265358979323846 * turns));
}

// By bisection, since the C library has no inverse.
template <class T>
T erfinv(T y) {
  if (y == 0 || !(fabs(y) < 1)) return y == 0 ? y : fabs(y) == 1 ? y / 0 : T(__builtin_nan(""));
  double low = 0, high = 7, size = fabs(y);
  for (int i = 0; i < 200; ++i) {
    const double middle = (low + high) / 2;
    ((size < 0.5 ? erf(middle) < size : erfc(middle) > 1 - size) ? low : high) = middle;
  }
  return copysign(T(low), y);
}
