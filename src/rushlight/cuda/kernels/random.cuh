// Random numbers from Philox 4x32-10 (Salmon, Moraes, Dror and Shaw, 2011).
#pragma once

#include "operands.cuh"

namespace rl::gpu {

// 128 bits, which a thread turns into four elements of 32 bits, or two of 64.
struct Draw {
  uint32_t words[4];

  RL_INLINE Draw(uint64_t seed, uint64_t launch, uint64_t thread) {
    uint32_t a = uint32_t(launch), b = launch >> 32, c = uint32_t(thread), d = thread >> 32;
    uint32_t low_key = uint32_t(seed), high_key = seed >> 32;
#pragma unroll
    for (int round = 0; round < 10; ++round, low_key += 0x9e3779b9, high_key += 0xbb67ae85) {
      const uint64_t first = uint64_t(0xd2511f53) * a, second = uint64_t(0xcd9e8d57) * c;
      a = uint32_t(second >> 32) ^ b ^ low_key, b = uint32_t(second);
      c = uint32_t(first >> 32) ^ d ^ high_key, d = uint32_t(first);
    }
    words[0] = a, words[1] = b, words[2] = c, words[3] = d;
  }

  RL_INLINE uint64_t bits(int which) const {
    return uint64_t(words[2 * which + 1]) << 32 | words[2 * which];
  }

  // From 0 up to, and without, 1.
  template <class V>
  RL_INLINE V fraction(int which) const {
    if constexpr (sizeof(V) == 4) {
      return V(words[which] >> 8) * V(0x1p-24);
    } else {
      return V(bits(which) >> 11) * V(0x1p-53);
    }
  }

  // Box and Muller's method, which gives them in pairs. A float's tail takes all 32 bits.
  template <class V>
  RL_INLINE V normal(int which) const {
    const int first = which & ~1;
    V rest = 1 - fraction<V>(first), sine, cosine;
    if constexpr (sizeof(V) == 4) rest = fma(V(words[first]), V(0x1p-32), V(0x1p-33));
    sincospi(2 * fraction<V>(first + 1), &sine, &cosine);
    return sqrt(-2 * log(rest)) * (which & 1 ? sine : cosine);
  }
};

// Named as the kernels are.
enum Law {
  uniform,
  normal,
  log_normal,
  exponential,
  cauchy,
  geometric,
  bernoulli,
  random_integers
};

template <Law kLaw, class T, class V, class Given>
RL_INLINE T sample(const Given& given, const Draw& draw, int which) {
  const V first = V(given.real(3)), second = V(given.real(4)), fraction = draw.fraction<V>(which);
  if constexpr (kLaw == uniform) {
    const T value = convert<T>(first + (second - first) * fraction);
    return convert<V>(value) == convert<V>(convert<T>(second)) ? convert<T>(first) : value;
  } else if constexpr (kLaw == normal || kLaw == log_normal) {
    const V value = first + second * draw.normal<V>(which);
    return convert<T>(kLaw == normal ? value : exp(value));
  } else if constexpr (kLaw == exponential) {  // never 0, which multinomial would divide by
    return convert<T>(fmax(-log1p(-fraction), V(sizeof(V) == 4 ? 0x1p-24 : 0x1p-53)) / first);
  } else if constexpr (kLaw == cauchy) {
    return convert<T>(first + second * tan(V(std::numbers::pi) * (fraction - V(0.5))));
  } else if constexpr (kLaw == geometric) {
    return convert<T>(floor(log1p(-fraction) / log1p(-given.real(3))) + 1);
  } else if constexpr (kLaw == bernoulli) {
    return convert<T>(fraction < first);
  } else {
    const uint64_t range = given.integer(4), bits = draw.bits(which);
    return convert<T>(int64_t(uint64_t(given.integer(3)) + (range ? bits % range : bits)));
  }
}

// Words: result, the seed, the number of this launch, and the law's two settings.
template <Law kLaw, class T, class V, class Given>
RL_INLINE void fill_randomly(const Given& given) {
  const Draw draw(given.integer(1), given.integer(2), thread_number());
  constexpr int kEach = 16 / sizeof(V);
#pragma unroll
  for (int which = 0; which < kEach; ++which) {
    const int64_t i = (int64_t(blockIdx.x) * kEach + which) * kThreads + threadIdx.x;
    if (i >= given.outer.count) return;
    *given.template at<T>(0, given.outer.locate(i)) = sample<kLaw, T, V>(given, draw, which);
  }
}

}  // namespace rl::gpu
