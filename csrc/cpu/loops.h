// The loops that generated formulas are compiled into. Only generated files include this.
#pragma once

#include <algorithm>
#include <array>

#include "cpu/loop_operands.h"
#include "cpu/math.h"
#include "cpu/pointwise.h"
#include "cpu/reduce.h"

namespace rl::RL_ISA {

// ---- Pointwise ----

// Sums and products work on a vector of real parts beside one of imaginary parts. Both are in the
// order that shuffles within 16 bytes give. Returns how many elements it did.
template <class Formula, class Part, size_t... kIndex>
RL_INLINE int64_t complex_lanes(char* const* pointers, uint32_t repeated, int64_t count,
                                std::index_sequence<kIndex...>) {
  using V = Vec<Part>;
  constexpr int kPiece = 16 / sizeof(Part), kHalf = kPiece / 2;
  constexpr auto kReal = [](int i) {
    return i / kPiece * kPiece + i % kHalf * 2 + i % kPiece / kHalf * kLanes<V>;
  };
  constexpr auto kImag = [](int i) {
    return i / kPiece * kPiece + i % kHalf * 2 + i % kPiece / kHalf * kLanes<V> + 1;
  };
  constexpr auto kLow = [](int i) {
    return i / kPiece * kPiece + i % kPiece / 2 + i % 2 * kLanes<V>;
  };
  constexpr auto kHigh = [](int i) {
    return i / kPiece * kPiece + i % kPiece / 2 + i % 2 * kLanes<V> + kHalf;
  };
  const char* const inputs[] = {pointers[kIndex + 1]...};
  char* const output = pointers[0];
  int64_t i = 0;
  for (; i + kLanes<V> <= count; i += kLanes<V>) {
    const int64_t at = i * 2 * sizeof(Part);
    const auto input = [&](size_t k) -> Complex<V> {
      const char* data = inputs[k];
      if (repeated >> (k + 1) & 1)
        return {splat<V>(read<Part>(data)), splat<V>(read<Part>(data + sizeof(Part)))};
      const V front = load<V>(data + at), back = load<V>(data + at + sizeof(V));
      return {pick_lanes<kReal>(front, back), pick_lanes<kImag>(front, back)};
    };
    const auto [real, imag] = Formula::template apply<Complex<V>>(input(kIndex)...);
    store(output + at, pick_lanes<kLow>(real, imag));
    store(output + at + sizeof(V), pick_lanes<kHigh>(real, imag));
  }
  return i;
}

template <class Formula, class T, bool kVectorised>
void pointwise_loop(char* const* pointers, uint32_t repeated, int64_t count) {
  using V = typename WorkingType<T, kVectorised>::type;
  constexpr int kOutputs = Formula::kOutputs;
  typename Inputs<Formula, V, T>::Room room;
  const Inputs<Formula, V, T> inputs(room, pointers + kOutputs, repeated >> kOutputs);
  char* outputs[kOutputs];
  std::copy_n(pointers, kOutputs, outputs);
  const auto compute = [&](int64_t i, int64_t left) __attribute__((always_inline)) {
    const auto result = inputs.apply(i, left);
    if constexpr (kOutputs == 1) {
      store_output<V, T, Formula::kReturnsMask>(outputs[0], i, result, left);
    } else {
      for (int k = 0; k < kOutputs; ++k) store_output<V, T, false>(outputs[k], i, result[k], left);
    }
  };
  int64_t i = 0;
  // Where the formula is cheap, the tests for a tail would be most of the work.
  if constexpr (kIsFloat<V> && Vector<V> && !Formula::kCostly) {
    for (; i + 2 * kLanes<V> <= count; i += 2 * kLanes<V>) {
      compute(i, kLanes<V>), compute(i + kLanes<V>, kLanes<V>);
    }
  }
  if constexpr (kIsComplex<V> && Formula::kIsPolynomial) {
    i = complex_lanes<Formula, decltype(V::real)>(pointers, repeated, count,
                                                  std::make_index_sequence<Formula::kInputs>{});
  }
  for (; i < count; i += kLanes<V>) compute(i, count - i);
}

template <class Formula, bool kVectorised, class... Types>
constexpr PointwiseLoops kPointwiseLoops = [] {
  PointwiseLoops loops{{}, !kVectorised || Formula::kCostly};
  ((loops.by_dtype[int(kDTypeOf<Types>)] = pointwise_loop<Formula, Types, kVectorised>), ...);
  return loops;
}();

// ---- Reductions: Map also has identity<V>() and combine<V>(a, b) ----

template <class Map, class T, bool kVectorised>
struct Reduction {
  using V = typename WorkingType<T, kVectorised>::type;
  using Source = Inputs<Map, V, T>;
  static constexpr int64_t kWidth = kLanes<V>;

  RL_INLINE static V combine(V first, V second) { return Map::template combine<V>(first, second); }

  RL_INLINE static V identity() {
    const V value = Map::template identity<V>();
    if constexpr (std::is_same_v<T, bool>) return V(value & 1);
    return value;
  }

  static void reset(char* totals, int64_t count) {
    for (int64_t i = 0; i < count; i += kWidth) {
      store_some(totals + i * sizeof(T), identity(), count - i);
    }
  }

  static void along(char* totals, char* const* inputs, const int64_t* pitches, uint32_t repeated,
                    int64_t count, int64_t rows) {
    constexpr int64_t kBlockTurns = 64, kLongRunBytes = 32768;
    const V identity = Reduction::identity();
    // Memory gives more to four streams than to one, if each is long enough to be prefetched.
    const int64_t turns = count / (4 * kWidth);
    const bool is_long = count * int64_t(sizeof(T)) >= kLongRunBytes;
    const int64_t gap = is_long ? turns * kWidth : kWidth, advance = is_long ? kWidth : 4 * kWidth;
    for (int64_t row = 0; row < rows; ++row, totals += sizeof(T)) {
      typename Source::Room room;
      const Source source(room, inputs, pitches, row, repeated);
      V sum = identity;
      int64_t i = 0;
      for (int64_t done = 0; done < turns; done += kBlockTurns) {
        V a = identity, b = identity, c = identity, d = identity;
        for (int64_t left = std::min(turns - done, kBlockTurns); left > 0; --left, i += advance) {
          a = combine(a, source.apply(i));
          b = combine(b, source.apply(i + gap));
          c = combine(c, source.apply(i + 2 * gap));
          d = combine(d, source.apply(i + 3 * gap));
        }
        sum = combine(sum, combine(combine(a, b), combine(c, d)));
      }
      for (i = 4 * kWidth * turns; i < count; i += kWidth) {
        V value = source.apply(i, count - i);
        if constexpr (Vector<V>) {
          value = lane_numbers<V>() < Lane<V>(std::min(count - i, kWidth)) ? value : identity;
        }
        sum = combine(sum, value);
      }
      const auto fold = [](V first, V second) { return combine(first, second); };
      const V total = splat<V>(fold_lanes(sum, fold));
      const V updated = combine(splat<V>(read<Lane<V>>(totals)), total);
      std::memcpy(totals, &updated, sizeof(T));
    }
  }

  static void across(char* totals, char* const* inputs, const int64_t* pitches, uint32_t repeated,
                     int64_t count, int64_t rows) {
    const auto update = [&](const auto& value_at) __attribute__((always_inline)) {
      for (int64_t i = 0; i < count; i += kWidth) {
        char* total = totals + i * sizeof(T);
        store_some(total, combine(load_some<V>(total, count - i), value_at(i, count - i)),
                   count - i);
      }
    };
    typename Source::Room rooms[4];
    int64_t row = 0;
    for (; row + 4 <= rows; row += 4) {
      const Source a(rooms[0], inputs, pitches, row, repeated),
          b(rooms[1], inputs, pitches, row + 1, repeated),
          c(rooms[2], inputs, pitches, row + 2, repeated),
          d(rooms[3], inputs, pitches, row + 3, repeated);
      update([&](int64_t i, int64_t left) {
        return combine(combine(a.apply(i, left), b.apply(i, left)),
                       combine(c.apply(i, left), d.apply(i, left)));
      });
    }
    for (; row < rows; ++row) {
      const Source source(rooms[0], inputs, pitches, row, repeated);
      update([&](int64_t i, int64_t left) { return source.apply(i, left); });
    }
  }

  static void merge(char* totals, const char* others, int64_t count) {
    for (int64_t i = 0; i < count; i += kWidth) {
      char* total = totals + i * sizeof(T);
      const V other = load_some<V>(others + i * sizeof(T), count - i);
      store_some(total, combine(load_some<V>(total, count - i), other), count - i);
    }
  }

  static constexpr ReductionLoop kLoop{reset, along, across, merge};
};

template <class Map, bool kVectorised, class... Types>
constexpr ReductionLoops kReductionLoops = [] {
  ReductionLoops loops{};
  ((loops.by_dtype[int(kDTypeOf<Types>)] = Reduction<Map, Types, kVectorised>::kLoop), ...);
  return loops;
}();

}  // namespace rl::RL_ISA
