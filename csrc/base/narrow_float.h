// Floating-point types that are only stored. Arithmetic on them happens in float.
#pragma once

#include <bit>
#include <cstdint>

namespace rl {

// A binary float narrower than float, with fewer exponent bits. Conversions round to nearest even.
template <class Bits, int kMantissa, bool kHasInfinity>
struct NarrowFloat {
  Bits bits;

  NarrowFloat() = default;
  explicit NarrowFloat(float value) {
    const uint32_t all = std::bit_cast<uint32_t>(value), magnitude = all & 0x7fffffffu;
    uint32_t code;
    if (magnitude < kSmallestNormal) {
      // Adding a number whose last place is our subnormal step lets the hardware round.
      const float shifted = std::bit_cast<float>(magnitude) + std::bit_cast<float>(kRounder);
      code = std::bit_cast<uint32_t>(shifted) - kRounder;
    } else {
      const uint32_t half_step = (1u << (kShift - 1)) - 1 + ((magnitude >> kShift) & 1);
      code = (magnitude - kRebias + half_step) >> kShift;
      code = code < kOverflow ? code : kOverflow;
      if (magnitude > 0x7f800000u) code = kNan;
    }
    bits = Bits(code | (all >> 31) << (kWidth - 1));
  }

  operator float() const {
    const uint32_t code = bits & kMagnitudeMask, sign = uint32_t(bits >> (kWidth - 1)) << 31;
    uint32_t magnitude = (code << kShift) + kRebias;
    if (code >> kMantissa == 0) {
      const float sum = std::bit_cast<float>(kRounder + code);
      magnitude = std::bit_cast<uint32_t>(sum - std::bit_cast<float>(kRounder));
    } else if (kHasInfinity ? code >= kTopExponent : code == kNan) {
      magnitude = 0x7f800000u | code << kShift;
    }
    return std::bit_cast<float>(sign | magnitude);
  }

 private:
  static constexpr int kWidth = 8 * sizeof(Bits), kShift = 23 - kMantissa;
  static constexpr uint32_t kBias = (1u << (kWidth - kMantissa - 2)) - 1;
  static constexpr uint32_t kRebias = (127 - kBias) << 23;
  static constexpr uint32_t kSmallestNormal = kRebias + (1u << 23);
  static constexpr uint32_t kRounder = kSmallestNormal + (uint32_t(kShift) << 23);
  static constexpr uint32_t kMagnitudeMask = (1u << (kWidth - 1)) - 1;
  static constexpr uint32_t kTopExponent = kMagnitudeMask >> kMantissa << kMantissa;
  static constexpr uint32_t kNan = kWidth == 16 ? kTopExponent | 0x200 : kMagnitudeMask;
  // A format without infinity saturates at its largest number.
  static constexpr uint32_t kOverflow = kHasInfinity ? kTopExponent : kMagnitudeMask - 1;
};

using Half = NarrowFloat<uint16_t, 10, true>;
using Float8E5M2 = NarrowFloat<uint8_t, 2, true>;
using Float8E4M3 = NarrowFloat<uint8_t, 3, false>;

// The top half of a float.
struct BFloat16 {
  uint16_t bits;

  BFloat16() = default;
  explicit BFloat16(float value) {
    const uint32_t all = std::bit_cast<uint32_t>(value);
    bits = value != value ? uint16_t(0x7fc0) : uint16_t((all + 0x7fff + ((all >> 16) & 1)) >> 16);
  }
  operator float() const { return std::bit_cast<float>(uint32_t(bits) << 16); }
};

template <class T>
inline constexpr bool kIsNarrowFloat = requires(T value) { value.bits; };

}  // namespace rl
