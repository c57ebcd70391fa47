// Moves rows between memory and vectors that hold a row in each lane.
#pragma once

#include <algorithm>

#include "cpu/vec.h"

namespace rl::RL_ISA {

// Swaps the off-diagonal quarters of the square, then those of each quarter, and so on.
template <class V, int kSide = kLanes<V> / 2>
RL_INLINE void transpose_square(V* square) {
  constexpr auto kTop = [](int i) { return i & kSide ? kLanes<V> + i - kSide : i; };
  constexpr auto kBottom = [](int i) { return i & kSide ? kLanes<V> + i : i + kSide; };
#pragma GCC unroll 16
  for (int row = 0; row < kLanes<V>; ++row) {
    if (row & kSide) continue;
    const V top = square[row], bottom = square[row + kSide];
    square[row] = pick_lanes<kTop>(top, bottom);
    square[row + kSide] = pick_lanes<kBottom>(top, bottom);
  }
  if constexpr (kSide > 1) transpose_square<V, kSide / 2>(square);
}

// Up to a vector's width of rows. An element has `kParts` numbers: two if it is complex.
template <class T>
class Abreast {
 public:
  using V = Vec<T>;
  static constexpr int kWidth = kLanes<V>;

  explicit Abreast(int64_t step) : step_(step) {}

  void add(char* row) {
    if (count_ == 0) std::fill_n(rows_, kWidth, row);  // spare lanes repeat the first row
    rows_[count_++] = row;
  }

  // Number i of the rows goes to vectors[slots[i]], or without `slots` to vectors[i].
  template <int kParts>
  void read_into(V* vectors, int64_t length, const uint32_t* slots) const {
    constexpr int kSize = kParts * sizeof(T);
    const auto slot = [=](int64_t i) -> V& { return vectors[slots ? slots[i] : i]; };
    const int64_t numbers = kParts * length;
    if (step_ == kSize) {
      for_squares(numbers, [&](int64_t first, auto count) {
        V square[kWidth];
#pragma GCC unroll 16
        for (int lane = 0; lane < kWidth; ++lane) {
          const char* at = rows_[lane] + first * sizeof(T);
          square[lane] = count == kWidth ? load<V>(at) : load_partial<V>(at, count);
        }
        transpose_square(square);
#pragma GCC unroll 16
        for (int i = 0; i < kWidth; ++i) {
          if (i < count) slot(first + i) = square[i];
        }
      });
      return;
    }
    const bool adjacent = are_adjacent(kSize);
    for (int64_t i = 0; i < length; ++i) {
      char staged[kWidth * kSize];
      for (int lane = 0; !adjacent && lane < kWidth; ++lane) {
        std::memcpy(staged + lane * kSize, rows_[lane] + i * step_, kSize);
      }
      const char* at = adjacent ? rows_[0] + i * step_ : staged;
      if constexpr (kParts == 1) {
        slot(i) = load<V>(at);
      } else {
        const V low = load<V>(at), high = load<V>(at + sizeof(V));
        slot(2 * i) = pick_lanes<kEven>(low, high);
        slot(2 * i + 1) = pick_lanes<kOdd>(low, high);
      }
    }
  }

  // Number i of the rows becomes vectors[i], times `scale`.
  template <int kParts>
  void write_from(const V* vectors, int64_t length, T scale) const {
    constexpr int kSize = kParts * sizeof(T);
    if (step_ == kSize) {
      for_squares(kParts * length, [&](int64_t first, auto count) {
        V square[kWidth];
#pragma GCC unroll 16
        for (int i = 0; i < kWidth; ++i) {
          square[i] = i < count ? vectors[first + i] * scale : V{};
        }
        transpose_square(square);
#pragma GCC unroll 16
        for (int lane = 0; lane < kWidth; ++lane) {
          if (lane >= count_) break;
          char* at = rows_[lane] + first * sizeof(T);
          count == kWidth ? store(at, square[lane]) : store_partial(at, square[lane], count);
        }
      });
      return;
    }
    const bool adjacent = are_adjacent(kSize);
    for (int64_t i = 0; i < length; ++i) {
      char staged[kWidth * kSize];
      char* at = adjacent ? rows_[0] + i * step_ : staged;
      if constexpr (kParts == 1) {
        store(at, vectors[i] * scale);
      } else {
        const V real = vectors[2 * i] * scale, imag = vectors[2 * i + 1] * scale;
        store(at, zip_lanes<0>(real, imag));
        store(at + sizeof(V), zip_lanes<1>(real, imag));
      }
      for (int lane = 0; !adjacent && lane < count_; ++lane) {
        std::memcpy(rows_[lane] + i * step_, staged + lane * kSize, kSize);
      }
    }
  }

 private:
  static constexpr auto kEven = [](int i) { return 2 * i; };
  static constexpr auto kOdd = [](int i) { return 2 * i + 1; };

  // Whole squares get their count as a constant, which removes their tests of it.
  template <class Body>
  RL_INLINE static void for_squares(int64_t numbers, const Body& body) {
    int64_t first = 0;
    for (; first + kWidth <= numbers; first += kWidth) {
      body(first, std::integral_constant<int, kWidth>{});
    }
    if (first < numbers) body(first, int(numbers - first));
  }

  bool are_adjacent(int64_t element_size) const {
    for (int lane = 1; lane < kWidth; ++lane) {
      if (rows_[lane] - rows_[0] != lane * element_size) return false;
    }
    return true;
  }

  char* rows_[kWidth] = {};
  int count_ = 0;
  int64_t step_;  // in bytes
};

}  // namespace rl::RL_ISA
