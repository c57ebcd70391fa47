// In-place Fourier transforms by decimation in time, with a separate transform in each lane.
#pragma once

#include "cpu/simd/fourier_plan.h"
#include "cpu/vec.h"

namespace rl::RL_ISA {

// A complex number from each of several transforms.
template <class T>
struct Points {
  using V = Vec<T>;
  V real, imag;

  RL_INLINE static Points of(Complex<T> z) { return {splat<V>(z.real), splat<V>(z.imag)}; }
  RL_INLINE Points conj() const { return {real, -imag}; }
  RL_INLINE Points operator+(Points z) const { return {real + z.real, imag + z.imag}; }
  RL_INLINE Points operator-(Points z) const { return {real - z.real, imag - z.imag}; }
  RL_INLINE Points operator*(T factor) const { return {real * factor, imag * factor}; }
  RL_INLINE Points operator*(Points z) const {
    return {multiply_add(real, z.real, -(imag * z.imag)),
            multiply_add(real, z.imag, imag * z.real)};
  }
  // This plus, or minus, i times z.
  RL_INLINE Points plus_i(Points z) const { return {real - z.imag, imag + z.real}; }
  RL_INLINE Points minus_i(Points z) const { return {real + z.imag, imag - z.real}; }
  RL_INLINE Points plus_scaled(Points z, T factor) const {
    return {multiply_add(z.real, splat<V>(factor), real),
            multiply_add(z.imag, splat<V>(factor), imag)};
  }
};

template <class P>
RL_INLINE void butterfly4(P a, P b, P c, P d, P* out, int64_t step) {
  const P even_sum = a + c, even_gap = a - c, odd_sum = b + d, odd_gap = b - d;
  out[0] = even_sum + odd_sum;
  out[step] = even_gap.minus_i(odd_gap);
  out[2 * step] = even_sum - odd_sum;
  out[3 * step] = even_gap.plus_i(odd_gap);
}

template <class T>
RL_INLINE void butterfly8(const Points<T>* x, Points<T>* out, int64_t step) {
  constexpr T kHalfRoot = std::numbers::sqrt2_v<T> / 2;
  Points<T> even[4], odd[4];
  butterfly4(x[0], x[2], x[4], x[6], even, 1);
  butterfly4(x[1], x[3], x[5], x[7], odd, 1);
  const Points<T> eighth = odd[1].minus_i(odd[1]), three_eighths = odd[3].plus_i(odd[3]);
  out[0] = even[0] + odd[0];
  out[step] = even[1].plus_scaled(eighth, kHalfRoot);
  out[2 * step] = even[2].minus_i(odd[2]);
  out[3 * step] = even[3].plus_scaled(three_eighths, -kHalfRoot);
  out[4 * step] = even[0] - odd[0];
  out[5 * step] = even[1].plus_scaled(eighth, -kHalfRoot);
  out[6 * step] = even[2].plus_i(odd[2]);
  out[7 * step] = even[3].plus_scaled(three_eighths, kHalfRoot);
}

// Inputs j and radix - j meet conjugate roots, so their sum and difference halve the products.
template <class T>
RL_INLINE void odd_butterfly(int radix, const Complex<T>* roots, Points<T>* x, Points<T>* out,
                             int64_t step) {
  const int pairs = radix / 2;
  Points<T> total = x[0];
#pragma GCC unroll 2
  for (int j = 1; j <= pairs; ++j) {
    const Points<T> sum = x[j] + x[radix - j];
    x[radix - j] = x[j] - x[radix - j];
    total = total + (x[j] = sum);
  }
  out[0] = total;
#pragma GCC unroll 2
  for (int k = 1; k <= pairs; ++k) {
    Points<T> cosines = x[0].plus_scaled(x[1], roots[k].real), sines = x[radix - 1] * roots[k].imag;
    for (int j = 2, power = k; j <= pairs; ++j) {
      power += power + k < radix ? k : k - radix;
      cosines = cosines.plus_scaled(x[j], roots[power].real);
      sines = sines.plus_scaled(x[radix - j], roots[power].imag);
    }
    out[k * step] = cosines.plus_i(sines);
    out[(radix - k) * step] = cosines.minus_i(sines);
  }
}

// A kRadix of 0 stands for any odd radix.
template <class T, int kRadix>
void run_pass(const FourierPass<T>& pass, Points<T>* data, int64_t length) {
  const int radix = kRadix ? kRadix : pass.radix;
  const int64_t span = pass.span;
  const Complex<T>* roots = pass.roots.data();
  for (Points<T>* group = data; group != data + length; group += radix * span) {
    const Complex<T>* twiddle = pass.twiddles.data();
    for (Points<T>* at = group; at != group + span; ++at) {
      Points<T> x[kRadix ? kRadix : kLargestRadix];
      x[0] = at[0];
#pragma GCC unroll 8
      for (int j = 1; j < radix; ++j) x[j] = at[j * span];
      if (at != group) {
#pragma GCC unroll 8
        for (int j = 1; j < radix; ++j) x[j] = x[j] * Points<T>::of(*twiddle++);
      }
      if constexpr (kRadix == 2) {
        at[0] = x[0] + x[1], at[span] = x[0] - x[1];
      } else if constexpr (kRadix == 4) {
        butterfly4(x[0], x[1], x[2], x[3], at, span);
      } else if constexpr (kRadix == 8) {
        butterfly8(x, at, span);
      } else {
        odd_butterfly(radix, roots, x, at, span);
      }
    }
  }
}

template <class T>
void run_pass(const FourierPass<T>& pass, Points<T>* data, int64_t length) {
  switch (pass.radix) {
    case 2:
      return run_pass<T, 2>(pass, data, length);
    case 3:
      return run_pass<T, 3>(pass, data, length);
    case 4:
      return run_pass<T, 4>(pass, data, length);
    case 5:
      return run_pass<T, 5>(pass, data, length);
    case 8:
      return run_pass<T, 8>(pass, data, length);
    default:
      return run_pass<T, 0>(pass, data, length);
  }
}

// Depth first, so that each part that fits the nearest cache is finished while it is there.
template <class T>
void run_passes(std::span<const FourierPass<T>> passes, Points<T>* data) {
  constexpr int64_t kCached = 16384 / sizeof(Points<T>);
  if (passes.empty()) return;
  const FourierPass<T>& last = passes.back();
  const int64_t length = last.radix * last.span;
  if (length <= kCached) {
    for (const FourierPass<T>& pass : passes) run_pass(pass, data, length);
    return;
  }
  for (int j = 0; j < last.radix; ++j) {
    run_passes(passes.first(passes.size() - 1), data + j * last.span);
  }
  run_pass(last, data, length);
}

}  // namespace rl::RL_ISA
