// The vector type: the compiler's own, as wide as this file's instruction set allows.
// Arithmetic, comparisons, `&&`, `||`, `!` and `?:` work on it lane by lane. The helpers below
// also take a plain scalar, as the one-lane case.
#pragma once

#include <cstdint>
#include <cstring>
#include <type_traits>
#include <utility>

#include "cpu/kernel.h"

#if defined(__x86_64__)
#include <immintrin.h>
#elif defined(__aarch64__)
#include <arm_neon.h>
#endif

#define RL_INLINE [[gnu::always_inline]] inline
#define RL_CALLED inline  // a formula with branches

namespace rl::RL_ISA {

#if defined(__AVX512F__)
inline constexpr int kVectorBytes = 64;
#elif defined(__AVX2__)
inline constexpr int kVectorBytes = 32;
#else
inline constexpr int kVectorBytes = 16;
#endif

template <class T, int kCount>
struct VectorOf {
  typedef T type __attribute__((vector_size(kCount * sizeof(T))));
};
template <class T, int kCount = kVectorBytes / sizeof(T)>
using Vec = typename VectorOf<T, kCount>::type;

template <class V>
concept Vector = !std::is_pointer_v<V> && !std::is_class_v<V> && requires(V value) { value[0]; };

template <class V>
struct LaneOf {
  using type = V;
};
template <Vector V>
struct LaneOf<V> {
  using type = std::remove_cvref_t<decltype(std::declval<V>()[0])>;
};
template <class V>
using Lane = typename LaneOf<V>::type;
template <class V>
inline constexpr int kLanes = sizeof(V) / sizeof(Lane<V>);

// What a comparison gives: all ones or all zeros in each lane, or a bool.
template <class V>
using Mask = decltype(std::declval<V>() == std::declval<V>());

// The signed integer of 1, 2, 4 or 8 bytes.
template <int kBytes>
using IntegerOfSize =
    std::conditional_t<(kBytes <= 2), std::conditional_t<kBytes == 1, int8_t, int16_t>,
                       std::conditional_t<kBytes == 4, int32_t, int64_t>>;

// V with lanes of another type.
template <class To, class V>
using WithLanes = std::conditional_t<Vector<V>, Vec<To, kLanes<V>>, To>;

template <class To, class V>
RL_INLINE WithLanes<To, V> cast_lanes(V value) {
  if constexpr (Vector<V>) {
    return __builtin_convertvector(value, WithLanes<To, V>);
  } else {
    return To(value);
  }
}

template <class V, class Number>
RL_INLINE V splat(Number number) {
  if constexpr (Vector<V>) {
    return convert<Lane<V>>(number) - V{};  // subtracting zero keeps the sign of -0.0
  } else {
    return convert<V>(number);
  }
}

// 0, 1, 2, ...
template <Vector V>
RL_INLINE V lane_numbers() {
  return []<int... kIndex>(std::integer_sequence<int, kIndex...>) {
    return V{Lane<V>(kIndex)...};
  }(std::make_integer_sequence<int, kLanes<V>>{});
}

// Lane i of the result is lane kSource(i) of `first` followed by `second`.
template <auto kSource, class V>
RL_INLINE V pick_lanes(V first, V second) {
  return [&]<int... kLane>(std::integer_sequence<int, kLane...>) {
    return __builtin_shufflevector(first, second, kSource(kLane)...);
  }(std::make_integer_sequence<int, kLanes<V>>{});
}

// The lanes of the two in turn, from their lower halves (0) or their upper ones (1).
template <int kHalf, class V>
RL_INLINE V zip_lanes(V first, V second) {
  constexpr auto kSource = [](int i) { return (kHalf * kLanes<V> + i) / 2 + i % 2 * kLanes<V>; };
  return pick_lanes<kSource>(first, second);
}

template <class V>
RL_INLINE V load(const void* address) {
  return read<V>(address);
}

template <class V>
RL_INLINE void store(void* address, V value) {
  std::memcpy(address, &value, sizeof(V));
}

// The first `count` lanes, and zeros. Touches no memory past them.
template <class V>
RL_INLINE V load_partial(const void* address, int64_t count) {
#if defined(__AVX512F__)
  if constexpr (sizeof(V) == 64) {
    return V(_mm512_maskz_loadu_epi8(_bzhi_u64(~0ull, count * sizeof(Lane<V>)), address));
  }
#elif defined(__AVX2__)
  if constexpr (sizeof(V) == 32 && sizeof(Lane<V>) >= 4) {
    const auto wanted = lane_numbers<Vec<int32_t>>() < int32_t(count * sizeof(Lane<V>) / 4);
    return V(_mm256_maskload_epi32(static_cast<const int*>(address), __m256i(wanted)));
  }
#endif
  V value{};
  if constexpr (Vector<V> && kLanes<V> <= 4) {  // a few lanes cost less than a call
#pragma GCC unroll 4
    for (int i = 0; i < kLanes<V>; ++i) {
      if (i < count)
        value[i] = read<Lane<V>>(static_cast<const char*>(address) + i * sizeof(Lane<V>));
    }
  } else {
    std::memcpy(&value, address, count * sizeof(Lane<V>));
  }
  return value;
}

template <class V>
RL_INLINE void store_partial(void* address, V value, int64_t count) {
#if defined(__AVX512F__)
  if constexpr (sizeof(V) == 64) {
    return _mm512_mask_storeu_epi8(address, _bzhi_u64(~0ull, count * sizeof(Lane<V>)),
                                   __m512i(value));
  }
#endif
  if constexpr (Vector<V> && kLanes<V> <= 8) {
#pragma GCC unroll 8
    for (int i = 0; i < kLanes<V>; ++i) {
      if (i < count) write<Lane<V>>(static_cast<char*>(address) + i * sizeof(Lane<V>), value[i]);
    }
  } else {
    const V copy = value;
    std::memcpy(address, &copy, count * sizeof(Lane<V>));
  }
}

// A whole vector, or only the `count` lanes that are left at the end of a run.
template <class V>
RL_INLINE V load_some(const char* address, int64_t count) {
  if constexpr (Vector<V>) {
    if (count < kLanes<V>) [[unlikely]]
      return load_partial<V>(address, count);
  }
  return load<V>(address);
}

template <class V>
RL_INLINE void store_some(char* address, V value, int64_t count) {
  if constexpr (Vector<V>) {
    if (count < kLanes<V>) [[unlikely]]
      return store_partial(address, value, count);
  }
  store(address, value);
}

// Calls body<V>(i) over [0, count), with V a vector of T while one fits and then T itself.
template <class T, class Body>
RL_INLINE void for_vectors(int64_t count, const Body& body) {
  const int64_t whole = count & -kLanes<Vec<T>>;
  for (int64_t i = 0; i < whole; i += kLanes<Vec<T>>) body.template operator()<Vec<T>>(i);
  for (int64_t i = whole; i < count; ++i) body.template operator()<T>(i);
}

// Whether any lane of a mask is set.
template <class M>
RL_INLINE bool any(M mask) {
  if constexpr (!Vector<M>) {
    return mask;
#if defined(__AVX512F__)
  } else if constexpr (sizeof(M) == 64) {
    return _mm512_test_epi32_mask(__m512i(mask), __m512i(mask)) != 0;
#endif
#if defined(__AVX2__)
  } else if constexpr (sizeof(M) == 32) {
    return !_mm256_testz_si256(__m256i(mask), __m256i(mask));
#endif
  } else {
    const auto words = Vec<uint64_t, sizeof(M) / 8>(mask);
    uint64_t merged = 0;
    for (size_t i = 0; i < sizeof(M) / 8; ++i) merged |= words[i];
    return merged != 0;
  }
}

#if defined(__FMA__) || defined(__aarch64__)
inline constexpr bool kHasFusedMultiplyAdd = true;
#else
inline constexpr bool kHasFusedMultiplyAdd = false;
#endif

// a * b + c, rounded once where kHasFusedMultiplyAdd. The compiler never fuses by itself.
template <class V>
RL_INLINE V multiply_add(V a, V b, V c) {
  if constexpr (!kHasFusedMultiplyAdd || !std::is_floating_point_v<Lane<V>>) {
    return a * b + c;
  } else if constexpr (!Vector<V>) {
    return std::fma(a, b, c);
  } else {
    [[maybe_unused]] constexpr bool kSingle = std::is_same_v<Lane<V>, float>;
#if defined(__AVX512F__)
    if constexpr (sizeof(V) == 64 && kSingle) return _mm512_fmadd_ps(a, b, c);
    if constexpr (sizeof(V) == 64 && !kSingle) return _mm512_fmadd_pd(a, b, c);
#endif
#if defined(__FMA__)
    if constexpr (sizeof(V) == 32 && kSingle) return _mm256_fmadd_ps(a, b, c);
    if constexpr (sizeof(V) == 32 && !kSingle) return _mm256_fmadd_pd(a, b, c);
    if constexpr (sizeof(V) == 16 && kSingle) return _mm_fmadd_ps(a, b, c);
    if constexpr (sizeof(V) == 16 && !kSingle) return _mm_fmadd_pd(a, b, c);
#elif defined(__aarch64__)
    if constexpr (kSingle) return vfmaq_f32(c, a, b);
    if constexpr (!kSingle) return vfmaq_f64(c, a, b);
#endif
  }
}

// Applies a scalar function to each lane, for work that has no vector form.
template <class Function, class V, class... Rest>
RL_INLINE V each_lane(const Function& function, V first, Rest... rest) {
  if constexpr (Vector<V>) {
    V result{};
    for (int i = 0; i < kLanes<V>; ++i) result[i] = function(first[i], rest[i]...);
    return result;
  } else {
    return function(first, rest...);
  }
}

// Combines all the lanes in a tree. `combine` takes and returns whole vectors.
template <class V, class Combine, int kDistance = kLanes<V> / 2>
RL_INLINE Lane<V> fold_lanes(V value, const Combine& combine) {
  if constexpr (!Vector<V>) {
    return value;
  } else if constexpr (kDistance == 0) {
    return value[0];
  } else {
    constexpr auto kPartner = [](int i) { return i ^ kDistance; };
    const V partner = pick_lanes<kPartner>(value, value);
    return fold_lanes<V, Combine, kDistance / 2>(combine(value, partner), combine);
  }
}

template <class V>
RL_INLINE Lane<V> sum_lanes(V value) {
  return fold_lanes(value, [](V a, V b) { return a + b; });
}

}  // namespace rl::RL_ISA
