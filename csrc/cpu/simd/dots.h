// Products of a few rows with many columns, each of which is read once, as it is stored.
#pragma once

#include "cpu/extensions.h"
#include "cpu/simd/microkernel.h"

namespace rl::RL_ISA {

// A tile of dot products holds a vector per element of the result.
template <class T>
inline constexpr int kDotRows = std::is_integral_v<T>    ? 1
                                : kVectorRegisters == 32 ? 4
                                                         : 3;
inline constexpr int kDotColumns = 4;

// A vector of T from as many elements of Stored.
template <class T, class Stored>
RL_INLINE Vec<T> load_widened(const char* from) {
  using V = Vec<T>;
  if constexpr (std::is_same_v<T, Stored>) {
    return load<V>(from);
  } else {
    const auto bits = load<Vec<uint16_t, kLanes<V>>>(from);
    [[maybe_unused]] constexpr bool kIsHalf = std::is_same_v<Stored, Half>;
#if defined(__AVX512F__)
    return kIsHalf ? V(_mm512_maskz_cvtph_ps(0xffff, __m256i(bits)))
                   : V(Vec<uint32_t>(_mm512_maskz_cvtepu16_epi32(0xffff, __m256i(bits))) << 16);
#elif defined(__AVX2__)
    return kIsHalf ? V(_mm256_cvtph_ps(__m128i(bits)))
                   : V(Vec<uint32_t>(_mm256_cvtepu16_epi32(__m128i(bits))) << 16);
#elif defined(__aarch64__)
    return kIsHalf ? V(vcvt_f32_f16(float16x4_t(bits))) : V(vshll_n_u16(uint16x4_t(bits), 16));
#else
    if constexpr (!kIsHalf) return V(cast_lanes<uint32_t>(bits) << 16);
    V values{};
    for (int i = 0; i < kLanes<V>; ++i) values[i] = read<Stored>(from + i * sizeof(Stored));
    return values;
#endif
  }
}

// How a dot product takes kTerms terms: rows of Left, and columns of Right.
template <class T, class Stored>
struct WidenedStep {
  using Sum = T;
  using Left = T;
  using Right = Stored;
  static constexpr int64_t kTerms = kLanes<Vec<T>>;
  RL_INLINE static Vec<T> right(const char* from) { return load_widened<T, Stored>(from); }
  RL_INLINE static Vec<T> add(Vec<T> a, Vec<T> b, Vec<T> sums) { return multiply_add(a, b, sums); }
};

#if defined(__AVX512F__) || (defined(__aarch64__) && defined(__linux__))
#define RL_BFLOAT16_DOTS
struct PairedStep {
  using V = Vec<float>;
  using Sum = float;
  using Left = BFloat16;
  using Right = BFloat16;
  static constexpr int64_t kTerms = 2 * kLanes<V>;
  RL_INLINE static V right(const char* from) { return load<V>(from); }
  RL_INLINE static V add(V a, V b, V sums) {
#if defined(__AVX512F__)
    asm("vdpbf16ps %2, %1, %0" : "+v"(sums) : "v"(a), "v"(b));
#else
    asm(".arch armv8.2-a+dotprod+bf16\nbfdot %0.4s, %1.8h, %2.8h" : "+w"(sums) : "w"(a), "w"(b));
#endif
    return sums;
  }
};
#endif

template <class Step, int kRows, int kColumns>
void dot_tile(const BlockProduct& product, int64_t row, int64_t column) {
  using T = typename Step::Sum;
  using V = Vec<T>;
  constexpr int64_t kTerms = Step::kTerms, kLeft = sizeof(typename Step::Left);
  constexpr int64_t kRight = sizeof(typename Step::Right), kLineTerms = 64 / kRight;
  // A lone sum would wait on itself, so it is split in four.
  constexpr int kChains = kRows * kColumns == 1 ? 4 : 1;
  constexpr int kSteps = kChains > 1 ? kChains : kLineTerms / kTerms;
  const Block a = block_at(product.a, row, 0), b = block_at(product.b, 0, column);
  V sums[kRows][kColumns * kChains];
  unrolled<kRows>([&](int i) { unrolled<kColumns * kChains>([&](int j) { sums[i][j] = V{}; }); });
  const auto add = [&](int chain, int64_t k, const auto& left, const auto& right) {
    V rows[kRows];
    unrolled<kRows>([&](int i) { rows[i] = left(a.data + i * a.pitch + k * kLeft); });
    unrolled<kColumns>([&](int j) {
      const V factor = right(b.data + j * b.step + k * kRight);
      unrolled<kRows>(
          [&](int i) { sums[i][j + chain] = Step::add(rows[i], factor, sums[i][j + chain]); });
    });
  };
  // Short columns end before the processor has learnt to follow them. Where they adjoin, the
  // memory after this tile's is fetched early, in the order of its addresses.
  const int64_t ahead_step = b.step == product.depth * kRight ? 64 : 0;
  [[maybe_unused]] const char* ahead = b.data + kColumns * b.step + 2048;
  int64_t k = 0;
  for (; k + kSteps * kTerms <= product.depth; k += kSteps * kTerms) {
    if constexpr (kColumns > 1) {
      unrolled<kColumns>([&](int) { prefetch(std::exchange(ahead, ahead + ahead_step)); });
    }
    unrolled<kSteps>([&](int step) {
      add(
          step % kChains, k + step * kTerms, [](const char* from) { return load<V>(from); },
          [](const char* from) { return Step::right(from); });
    });
  }
  for (; k < product.depth; k += kTerms) {
    const int64_t terms = std::min(kTerms, product.depth - k);
    const auto first_terms = [terms]<int64_t kSize>(const char* from) {
      return V(load_partial<Vec<IntegerOfSize<kSize>>>(from, terms));
    };
    add(
        0, k, [&](const char* from) { return first_terms.template operator()<kLeft>(from); },
        [&](const char* from) {
          const V stored = first_terms.template operator()<kRight>(from);
          return Step::right(reinterpret_cast<const char*>(&stored));
        });
  }
  unrolled<kChains - 1>([&](int chain) { sums[0][0] += sums[0][chain + 1]; });
  const Block c = block_at(product.c, row, column);
  const bool accumulate = product.accumulate;
  unrolled<kRows>([&](int i) {
    unrolled<kColumns>([&](int j) {
      const T sum = sum_lanes(sums[i][j]);
      char* target = block_at(c, i, j).data;
      write<T>(target, accumulate ? read<T>(target) + sum : sum);
    });
  });
}

// The rows of `a` and the columns of `b` are contiguous; `c` may have any strides.
template <class Step>
void dot_block(const BlockProduct& product) {
  constexpr int kMostRows = kDotRows<typename Step::Sum>;
  static constexpr auto kTiles = []<int... kIndex>(std::integer_sequence<int, kIndex...>) {
    return std::array{&dot_tile<Step, kIndex / 2 + 1, (kIndex % 2 ? kDotColumns : 1)>...};
  }(std::make_integer_sequence<int, 2 * kMostRows>{});

  for (int64_t column = 0; column < product.columns;) {
    const bool wide = product.columns - column >= kDotColumns;
    for (int64_t row = 0; row < product.rows; row += kMostRows) {
      const int64_t rows = std::min<int64_t>(kMostRows, product.rows - row);
      kTiles[2 * (rows - 1) + wide](product, row, column);
    }
    column += wide ? kDotColumns : 1;
  }
}

using DotBlock = void (*)(const BlockProduct&);

// For rows and columns that are both bfloat16. Null if the processor lacks the instruction.
inline DotBlock paired_dot_block() {
#ifdef RL_BFLOAT16_DOTS
  if (has_bfloat16_dots(kVectorBytes)) return dot_block<PairedStep>;
#endif
  return nullptr;
}

}  // namespace rl::RL_ISA
