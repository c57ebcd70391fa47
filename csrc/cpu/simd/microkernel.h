// Products of blocks that fit the cache, computed in tiles that fit the registers.
#pragma once

#include <array>

#include "cpu/tile.h"
#include "cpu/vec.h"

namespace rl::RL_ISA {

#if defined(__AVX512F__) || defined(__aarch64__)
inline constexpr int kVectorRegisters = 32;
#else
inline constexpr int kVectorRegisters = 16;
#endif

// A tile's sums take three quarters of the registers. Integers get narrow tiles, to save code.
inline constexpr int kTileRows = 6;
template <class T>
inline constexpr int kTileVectors = std::is_integral_v<T> ? 1 : kVectorRegisters / 8;
template <class T>
inline constexpr int kPanelColumns = kTileVectors<T> * kLanes<Vec<T>>;

// c = a b, or c += a b. `c` is rows by columns, and `a` is rows by depth.
struct BlockProduct {
  Block c, a, b;
  int64_t rows, columns, depth;
  bool accumulate;
  Block start = {};  // if it has data, what the sums begin from
};

// The whole of one product of float32 or float64, on this thread. The rows of `c` are contiguous.
void multiply_matrices(DType dtype, const BlockProduct& product);

// Calls body(0) ... body(kCount - 1) without a loop, so that arrays of vectors stay in registers.
template <int kCount, class Body>
RL_INLINE void unrolled(const Body& body) {
#pragma GCC unroll 8
  for (int i = 0; i < kCount; ++i) body(i);
}

// GCC would drop a call to a function that only prefetches, as having no effect.
RL_INLINE void prefetch(const void* address) {
  __builtin_prefetch(address);
  asm volatile("");
}

// Adds up outer products. kVectors == 0 stands for the first `lanes` lanes of one vector.
// a(i, k) is the address of the left factor in row i of term k. With kLooksAhead, the rows after
// these are fetched meanwhile.
template <class T, int kRows, int kVectors, bool kLooksAhead = false, class Left>
RL_INLINE void add_outer_products(const BlockProduct& product, char* c, Block addend, const Left& a,
                                  const char* b, int64_t b_pitch, int64_t lanes) {
  using V = Vec<T>;
  constexpr int kWidth = std::max(kVectors, 1);
  const auto fetch = [&](const char* row, int j) {
    return kVectors ? load<V>(row + j * sizeof(V)) : load_partial<V>(row, lanes);
  };
  const int64_t depth = product.depth, c_pitch = product.c.pitch;
  V sums[kRows][kWidth];
  unrolled<kRows>([&](int i) {
    unrolled<kWidth>([&](int j) {
      sums[i][j] = V{};
      __builtin_prefetch(c + i * c_pitch + j * sizeof(V), 1);
    });
  });
  constexpr int64_t kLineTerms = 64 / sizeof(T);
  for (int64_t k = 0; k < depth;) {
    if constexpr (kLooksAhead) unrolled<kRows>([&](int i) { prefetch(a(kRows + i, k)); });
    const int64_t end = kLooksAhead ? std::min(depth, k + kLineTerms) : depth;
    for (; k < end; ++k, b += b_pitch) {
      V row[kWidth];
      unrolled<kWidth>([&](int j) { row[j] = fetch(b, j); });
      unrolled<kRows>([&](int i) {
        const V factor = splat<V>(read<T>(a(i, k)));
        unrolled<kWidth>([&](int j) { sums[i][j] = multiply_add(factor, row[j], sums[i][j]); });
      });
    }
  }
  if (addend.data) {
    unrolled<kRows>([&](int i) {
      unrolled<kWidth>([&](int j) { sums[i][j] += fetch(addend.data + i * addend.pitch, j); });
    });
  }
  unrolled<kRows>([&](int i) {
    if constexpr (kVectors == 0) store_partial(c + i * c_pitch, sums[i][0], lanes);
    unrolled<kVectors>([&](int j) { store(c + i * c_pitch + j * sizeof(V), sums[i][j]); });
  });
}

template <class T, int kRows, int kVectors, bool kLooksAhead = false>
void multiply_tile(const BlockProduct& product, int64_t row, int64_t column, const char* b,
                   int64_t b_pitch, int64_t lanes) {
  const Block a = block_at(product.a, row, 0);
  const auto factor = [a](int i, int64_t k) { return block_at(a, i, k).data; };
  const Block c{product.c.data + row * product.c.pitch + column * int64_t(sizeof(T)), 0,
                product.c.pitch};
  const Block addend = product.accumulate   ? c
                       : product.start.data ? block_at(product.start, row, column)
                                            : Block{};
  add_outer_products<T, kRows, kVectors, kLooksAhead>(product, c.data, addend, factor, b, b_pitch,
                                                      lanes);
}

// The rows of `c`, `b` and `start` are contiguous; `a` may have any strides. A packed `b` is a
// series of dense panels, each `depth` by kPanelColumns<T> but for a narrower last one. A strip of
// `a` stays in L1 while `b` streams past it from L2.
template <class T>
void multiply_block(const BlockProduct& product, bool packed) {
  constexpr int kWidths = kTileVectors<T> + 1;
  constexpr int64_t kSize = sizeof(T), kCount = kLanes<Vec<T>>;
  static constexpr auto kTiles = []<int... kIndex>(std::integer_sequence<int, kIndex...>) {
    return std::array{&multiply_tile<T, kIndex / kWidths + 1, kIndex % kWidths>...};
  }(std::make_integer_sequence<int, kTileRows * kWidths>{});

  for (int64_t row = 0; row < product.rows; row += kTileRows) {
    const auto* tiles = &kTiles[(std::min<int64_t>(kTileRows, product.rows - row) - 1) * kWidths];
    const bool looks_ahead = row + kTileRows < product.rows && product.a.step == kSize;
    for (int64_t column = 0; column < product.columns; column += kPanelColumns<T>) {
      const int64_t width = std::min<int64_t>(kPanelColumns<T>, product.columns - column);
      const int64_t vectors = width / kCount, lanes = width % kCount, whole = width - lanes;
      const int64_t pitch = packed ? width * kSize : product.b.pitch;
      const char* b = product.b.data + column * kSize * (packed ? product.depth : 1);
      if (looks_ahead && column == 0 && vectors == kTileVectors<T>) {
        multiply_tile<T, kTileRows, kTileVectors<T>, true>(product, row, column, b, pitch, 0);
      } else if (vectors) {
        tiles[vectors](product, row, column, b, pitch, 0);
      }
      if (lanes) tiles[0](product, row, column + whole, b + whole * kSize, pitch, lanes);
    }
  }
}

}  // namespace rl::RL_ISA
