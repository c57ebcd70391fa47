// How the loops of loops.h load a formula's inputs and store its outputs.
#pragma once

#include "cpu/math/vocabulary.h"

namespace rl::RL_ISA {

// What a loop over T computes on: a vector, or one element. Complex numbers have no vectors.
template <class T, bool kVectorised>
struct WorkingType {
  using Element = std::conditional_t<std::is_same_v<T, bool>, BoolByte,
                                     std::conditional_t<kIsNarrowFloat<T>, float, T>>;
  static constexpr bool kIsVector = kVectorised && !kIsComplex<T>;
  using type =
      typename std::conditional_t<kIsVector, VectorOf<Element, kVectorBytes / sizeof(Element)>,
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
    constexpr int kNext = kTo > kFrom ? kFrom * 2 : kFrom / 2;
    return resize_mask<To>(cast_lanes<IntegerOfSize<kNext>>(mask));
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
#else  // codegen/ asks for no such loop here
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
    index_mask_ = repeated ? 0 : -1;
    if (repeated) {
      store(room, splat<Stored>(read<Lane<Stored>>(data)));
      data_ = reinterpret_cast<const char*>(room);
    }
  }

  RL_INLINE auto at(int64_t index, int64_t count) const {
    if constexpr (kIsNarrowFloat<T> && !kAsMask) {
      using Narrow = Vec<uint16_t, kLanes<V>>;
      return index_mask_ ? V(widen<T>(load_some<Narrow>(data_ + index * sizeof(T), count)))
                         : load<V>(data_);
    } else {
      return at_full_width(index, count);
    }
  }

 private:
  RL_INLINE auto at_full_width(int64_t index, int64_t count) const {
    const auto value =
        load_some<Stored>(data_ + (index & index_mask_) * sizeof(Lane<Stored>), count);
    if constexpr (kAsMask && Vector<V>) {
      return resize_mask<Mask<V>>(value != 0);
    } else if constexpr (kAsMask) {
      return value != 0;
    } else if constexpr (std::is_same_v<T, bool>) {
      return V(V(value != 0) & 1);  // a reinterpreted byte may hold any value
    } else {
      return value;
    }
  }

  const char* data_;
  int64_t index_mask_;  // zero for a repeated input, so that every index leads to the same place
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

// Lets one class derive from the same reader several times.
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

}  // namespace rl::RL_ISA
