// What a kernel receives, and how it finds and casts its operands' elements.
// rushlight/cuda/_launching.py packs these structures.
#pragma once

#include "numbers.cuh"

namespace rl::gpu {

constexpr int kThreads = 256;

// The bytes from each operand's first element.
template <int kOperands>
struct Offsets {
  int64_t of[kOperands];

  RL_INLINE Offsets operator+(Offsets other) const {
#pragma unroll
    for (int k = 0; k < kOperands; ++k) other.of[k] += of[k];
    return other;
  }
};

// Numbers the items of some dims, innermost first. An item is one element, or a vector of them.
template <int kOperands, int kDims, bool kWide>
struct Walk {
  using Place = Offsets<kOperands>;

  int64_t elements, count, ndim;
  struct {
    int64_t size;
    uint32_t multiplier, shift;  // divide a 31-bit number by the size
    int64_t strides[kOperands];
  } dims[kDims];

  RL_INLINE Place locate(int64_t item) const {
    Place place{};
#pragma unroll
    for (int dim = 0; dim < kDims; ++dim) {
      const bool is_last = dim + 1 == kDims || dim + 1 == ndim;
      const uint32_t low = uint32_t(item);
      const int64_t rest = is_last ? 0
                           : kWide ? item / dims[dim].size
                                   : (__umulhi(low, dims[dim].multiplier) + low) >> dims[dim].shift;
      const int64_t position =
          kWide ? item - rest * dims[dim].size : low - uint32_t(rest) * uint32_t(dims[dim].size);
#pragma unroll
      for (int k = 0; k < kOperands; ++k) place.of[k] += position * dims[dim].strides[k];
      if (is_last) break;
      item = rest;
    }
    return place;
  }
};

// The operands' addresses come first among the words, and then numbers.
template <int kWords, class Outer, class Inner>
struct Arguments {
  struct alignas(16) Word {
    char bytes[16];
  } words[kWords];
  Outer outer;
  Inner inner;

  template <class T>
  RL_INLINE T word(int index) const {
    return *reinterpret_cast<const T*>(words[index].bytes);
  }
  RL_INLINE int64_t integer(int index) const { return word<int64_t>(index); }
  RL_INLINE double real(int index) const { return word<double>(index); }
  template <class T, class Place>
  RL_INLINE T* at(int operand, const Place& place) const {
    return reinterpret_cast<T*>(word<char*>(operand) + place.of[operand]);
  }
};

RL_INLINE int64_t thread_number() { return int64_t(blockIdx.x) * kThreads + threadIdx.x; }

template <class T, int kCount>
struct alignas(kCount * sizeof(T) < 16 ? kCount * sizeof(T) : 16) Pack {
  T lanes[kCount];
};

// Along the innermost dim, an operand moves or repeats; or it is one number from the host.
enum Access { kMoves, kRepeats, kGiven };

// Elements round to Through on their way between memory and the kernel.
template <int kIndex, class Stored, class Through, class Computed, Access kAccess, bool kConj,
          bool kNeg>
struct Operand {
  static constexpr int kPosition = kIndex;
  // A reinterpreted byte may hold any value, which a bool must not.
  using Raw = std::conditional_t<std::is_same_v<Stored, bool>, uint8_t, Stored>;

  RL_INLINE static Stored with_signs(Stored value) {
    if constexpr (kIsComplex<Stored>) {
      using Part = decltype(value.real);
      if constexpr (kNeg) value.real = Part(-value.real);
      if constexpr (kNeg != kConj) value.imag = Part(-value.imag);
    } else if constexpr (kNeg) {
      value = Stored(-value);
    }
    return value;
  }

  // kWidth elements from `skip` elements into an item.
  template <int kWidth, class Given, class Place>
  RL_INLINE static Pack<Computed, kWidth> load(const Given& given, const Place& place,
                                               int skip = 0) {
    constexpr int kRead = kAccess == kMoves ? kWidth : 1;
    Pack<Raw, kRead> raw;
    if constexpr (kAccess == kGiven) {
      raw.lanes[0] = given.template word<Raw>(kIndex);
    } else {
      const Raw* first = given.template at<Raw>(kIndex, place) + (kAccess == kMoves ? skip : 0);
      raw = *reinterpret_cast<const Pack<Raw, kRead>*>(first);
    }
    Pack<Computed, kWidth> values;
#pragma unroll
    for (int i = 0; i < kWidth; ++i) {
      values.lanes[i] =
          convert<Computed>(convert<Through>(with_signs(Stored(raw.lanes[i % kRead]))));
    }
    return values;
  }

  // Stores value_at(lane) for each lane.
  template <int kWidth, class Given, class Place, class ValueAt>
  RL_INLINE static void store(const Given& given, const Place& place, int skip,
                              const ValueAt& value_at) {
    Pack<Raw, kWidth> raw;
#pragma unroll
    for (int i = 0; i < kWidth; ++i) {
      raw.lanes[i] = Raw(with_signs(convert<Stored>(convert<Through>(value_at(i)))));
    }
    *reinterpret_cast<Pack<Raw, kWidth>*>(given.template at<Raw>(kIndex, place) + skip) = raw;
  }
};

template <class... Items>
struct List {};

// The first fault since the host last looked. It is in the host's memory.
struct Fault {
  int code;
  int64_t details[3];

  inline void report(int64_t new_code, int64_t first = 0, int64_t second = 0, int64_t third = 0) {
    if (*static_cast<volatile int*>(&code) != 0 || atomicCAS(&code, 0, int(new_code)) != 0) return;
    details[0] = first, details[1] = second, details[2] = third;
  }
};

}  // namespace rl::gpu
