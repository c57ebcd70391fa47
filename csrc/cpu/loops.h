// The loops that generated formulas are compiled into. Only generated files include this.
#pragma once

#include <algorithm>
#include <array>

#include "cpu/math.h"
#include "cpu/pointwise.h"
#include "cpu/reduce.h"

namespace rl::RL_ISA {

// ---- Division ----

// Converts through each of the lane types in turn. Compilers vectorise only a doubling or a
// halving.
template <class Next, class... Rest, class V>
RL_INLINE auto convert_through(V value) {
  const auto converted = __builtin_convertvector(value, Vec<Next, kLanes<V>>);
  if constexpr (sizeof...(Rest) == 0) {
    return converted;
  } else {
    return convert_through<Rest...>(converted);
  }
}

// Floating point divides integers that it holds exactly, and many times faster than they divide.
template <class V>
RL_INLINE V divide_as_floats(V top, V bottom) {
  using T = Lane<V>;
  if constexpr (sizeof(T) <= 2) {
    using Half = std::conditional_t<sizeof(T) == 1, int16_t, T>;
    const auto widen = [](V value) { return convert_through<Half, int32_t, float>(value); };
    return convert_through<int32_t, Half, T>(widen(top) / widen(bottom));
  } else if constexpr (sizeof(T) == 4) {
    const auto widen = [](V value) { return convert_through<int32_t, double>(value); };
    return convert_through<int32_t, T>(widen(top) / widen(bottom));
  } else {
    // Few processors convert 64-bit integers in vectors, so they ride in a float's low bits.
    using Wide = Vec<double>;
    const Wide rounder = splat<Wide>(kRounder<Wide>);
    const auto widen = [&](V value) { return Wide(value + V(rounder)) - rounder; };
    return V(trunc(widen(top) / widen(bottom)) + rounder) - V(rounder);
  }
}

template <class V>
[[gnu::noinline]] V divide_by_lanes(V top, V bottom) {
  return each_lane(divide_integers<Lane<V>>, top, bottom);
}

// Integers truncate. Zero is refused before the loop, but the lanes past a tail still hold it.
template <class V>
RL_INLINE V divide(V top, V bottom) {
  using T = Lane<V>;
  if constexpr (!kIsInteger<V>) {
    return top / bottom;
  } else if constexpr (!Vector<V>) {
    return divide_integers(top, bottom);
  } else {
    if constexpr (sizeof(T) >= 4) {
      constexpr T kExact = T(1) << (sizeof(T) == 4 ? 31 : 51);
      if (any((abs(top) | abs(bottom)) & T(-kExact))) return divide_by_lanes(top, bottom);
    }
    return divide_as_floats(top, bottom == 0 ? splat<V>(1) : bottom);
  }
}

// ---- Operands ----

// A loop over bool brings its bytes back to 0 or 1 as it loads and stores.
template <class T, bool kVectorised>
struct Working {
  using Element = std::conditional_t<std::is_same_v<T, bool>, BoolByte,
                                     std::conditional_t<kIsNarrowFloat<T>, float, T>>;
  using type =
      typename std::conditional_t<kVectorised, VectorOf<Element, kVectorBytes / sizeof(Element)>,
                                  std::type_identity<Element>>::type;
};

// The same mask with wider or narrower lanes.
template <class To, class From>
RL_INLINE To resize_mask(From mask) {
  constexpr int kFrom = sizeof(Lane<From>), kTo = sizeof(Lane<To>);
#if defined(__AVX512F__)
  if constexpr (kLanes<From> == 16 && kFrom == 1 && kTo == 4)
    return To(_mm512_maskz_cvtepi8_epi32(0xffff, __m128i(mask)));
  if constexpr (kLanes<From> == 16 && kFrom == 4 && kTo == 1)
    return To(_mm512_maskz_cvtepi32_epi8(0xffff, __m512i(mask)));
#endif
  if constexpr (kFrom == kTo) {
    return To(mask);
  } else {
    // Compilers vectorise only a doubling or a halving.
    using Next = std::conditional_t < kFrom == 2 &&
                 kTo<2, int8_t,
                     std::conditional_t<kFrom == 1 || (kFrom == 4 && kTo < 4), int16_t,
                                        std::conditional_t<kFrom == 4, int64_t, int32_t>>>;
    return resize_mask<To>(__builtin_convertvector(mask, Vec<Next, kLanes<From>>));
  }
}

// A loop over a 16-bit float widens it as it loads. A repeated input is a float already.
#if defined(__F16C__)
template <class T>
RL_INLINE Vec<float> widen(Vec<uint16_t, kVectorBytes / 4> bits) {
#if defined(__AVX512F__)
  if constexpr (std::is_same_v<T, Half>) return _mm512_maskz_cvtph_ps(0xffff, __m256i(bits));
  return Vec<float>(Vec<uint32_t>(_mm512_maskz_cvtepu16_epi32(0xffff, __m256i(bits))) << 16);
#else
  if constexpr (std::is_same_v<T, Half>) return _mm256_cvtph_ps(__m128i(bits));
  return Vec<float>(Vec<uint32_t>(_mm256_cvtepu16_epi32(__m128i(bits))) << 16);
#endif
}

template <class T>
RL_INLINE auto narrow(Vec<float> value) {
  using Narrow = Vec<uint16_t, kVectorBytes / 4>;
  const auto all = Vec<uint32_t>(value);
  const auto top =
      value != value ? splat<Vec<uint32_t>>(0x7fc0) : (all + 0x7fff + (all >> 16 & 1)) >> 16;
#if defined(__AVX512F__)
  if constexpr (std::is_same_v<T, Half>) return Narrow(_mm512_maskz_cvtps_ph(0xffff, value, 0));
  return Narrow(_mm512_maskz_cvtepi32_epi16(0xffff, __m512i(top)));
#else
  if constexpr (std::is_same_v<T, Half>) return Narrow(_mm256_cvtps_ph(value, 0));
  return Narrow(_mm_packus_epi32(_mm256_castsi256_si128(__m256i(top)),
                                 _mm256_extracti128_si256(__m256i(top), 1)));
#endif
}
#else
template <class T>
Vec<float> widen(Vec<uint16_t, kVectorBytes / 4> bits);
template <class T>
Vec<uint16_t, kVectorBytes / 4> narrow(Vec<float> value);
#endif

// Reads vectors of V, or masks for V, from a run of T or from one repeated T, without branching.
template <class V, class T, bool kAsMask>
class Input {
  using Stored = std::conditional_t<!kAsMask, V,
                                    std::conditional_t<Vector<V>, Vec<int8_t, kLanes<V>>, int8_t>>;

 public:
  RL_INLINE void open(const char* data, bool repeated, V* room) {
    data_ = data;
    moves_ = repeated ? 0 : -1;
    if (repeated) {
      store(room, splat<Stored>(read<Lane<Stored>>(data)));
      data_ = reinterpret_cast<const char*>(room);
    }
  }

  RL_INLINE auto at(int64_t index, int64_t count) const {
    if constexpr (kIsNarrowFloat<T> && !kAsMask) {
      using Narrow = Vec<uint16_t, kLanes<V>>;
      return moves_ ? V(widen<T>(load_some<Narrow>(data_ + index * sizeof(T), count)))
                    : load<V>(data_);
    } else {
      return at_full_width(index, count);
    }
  }

 private:
  RL_INLINE auto at_full_width(int64_t index, int64_t count) const {
    const auto value = load_some<Stored>(data_ + (index & moves_) * sizeof(Lane<Stored>), count);
    if constexpr (kAsMask && Vector<V>) {
      return resize_mask<Mask<V>>(value != 0);
    } else if constexpr (kAsMask) {
      return value != 0;
    } else if constexpr (std::is_same_v<T, bool>) {
      return V(V(value != 0) & 1);
    } else {
      return value;
    }
  }

  const char* data_;
  int64_t moves_;
};

template <class V, class T, bool kIsMask, class Value>
RL_INLINE void store_output(char* data, int64_t index, Value value, int64_t count) {
  if constexpr (kIsMask && Vector<V>) {
    store_some(data + index, resize_mask<Vec<int8_t, kLanes<V>>>(value) & 1, count);
  } else if constexpr (kIsMask) {
    write<bool>(data + index, value);
  } else if constexpr (std::is_same_v<T, bool>) {
    store_some(data + index, V(V(value != 0) & 1), count);
  } else if constexpr (kIsNarrowFloat<T>) {
    store_some(data + index * sizeof(T), narrow<T>(value), count);
  } else {
    store_some(data + index * sizeof(T), value, count);
  }
}

// A formula's inputs. Formula::kMasks has a bit for each input that is a mask.
template <class Formula, class V, class T,
          class Indices = std::make_index_sequence<Formula::kInputs>>
struct Inputs;

template <size_t kIndex, class Reader>
struct Numbered : Reader {};

template <class Formula, class V, class T, size_t... kIndex>
struct Inputs<Formula, V, T, std::index_sequence<kIndex...>>
    : Numbered<kIndex, Input<V, T, bool(Formula::kMasks >> kIndex & 1)>>... {
  template <size_t kOne>
  using One = Numbered<kOne, Input<V, T, bool(Formula::kMasks >> kOne & 1)>>;

  // For copies of the repeated inputs. Were it a member, the pointers could not stay in registers.
  using Room = V[Formula::kInputs];

  RL_INLINE Inputs(Room& room, char* const* pointers, uint32_t repeated) {
    (One<kIndex>::open(pointers[kIndex], repeated >> kIndex & 1, room + kIndex), ...);
  }
  RL_INLINE Inputs(Room& room, char* const* pointers, const int64_t* pitches, int64_t row,
                   uint32_t repeated) {
    (One<kIndex>::open(pointers[kIndex] + row * pitches[kIndex], repeated >> kIndex & 1,
                       room + kIndex),
     ...);
  }
  RL_INLINE auto apply(int64_t index, int64_t count = kLanes<V>) const {
    return Formula::template apply<V>(One<kIndex>::at(index, count)...);
  }
};

// ---- Pointwise ----

template <class Formula, class T, bool kVectorised>
void pointwise_loop(char* const* pointers, uint32_t repeated, int64_t count) {
  using V = typename Working<T, kVectorised>::type;
  constexpr int kOutputs = Formula::kOutputs;
  V room[Formula::kInputs];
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
  for (; i < count; i += kLanes<V>) compute(i, count - i);
}

template <class Formula, bool kVectorised, class... Types>
constexpr PointwiseLoops kPointwiseLoops = [] {
  PointwiseLoops loops{{}, !kVectorised || Formula::kCostly};
  ((loops.by_dtype[int(kDTypeOf<Types>)] = pointwise_loop < Formula, Types,
    kVectorised && !kIsComplex < Types >>),
   ...);
  return loops;
}();

// ---- Reductions: Map also has identity<V>() and combine<V>(a, b) ----

template <class Map, class T, bool kVectorised>
struct Reduction {
  using V = typename Working<T, kVectorised>::type;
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
  ((loops.by_dtype[int(kDTypeOf<Types>)] = Reduction < Map, Types,
    kVectorised && !kIsComplex < Types >> ::kLoop),
   ...);
  return loops;
}();

}  // namespace rl::RL_ISA
