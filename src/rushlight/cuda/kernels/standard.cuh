// The little of the standard library that the shared headers use, since NVRTC has none of it.
#pragma once

using int8_t = signed char;
using int16_t = short;
using int32_t = int;
using int64_t = long long;
using uint8_t = unsigned char;
using uint16_t = unsigned short;
using uint32_t = unsigned int;
using uint64_t = unsigned long long;

#define HUGE_VAL std::bit_cast<double>(0x7ff0000000000000ull)
#define NAN std::bit_cast<float>(0x7fc00000u)

namespace std {

template <class A, class B>
inline constexpr bool is_same_v = false;
template <class A>
inline constexpr bool is_same_v<A, A> = true;
template <class T, class... Listed>
inline constexpr bool is_among = (is_same_v<T, Listed> || ...);

template <class T>
inline constexpr bool is_floating_point_v = is_among<T, float, double>;
template <class T>
inline constexpr bool is_unsigned_v =
    is_among<T, bool, char8_t, uint8_t, uint16_t, uint32_t, uint64_t>;
template <class T>
inline constexpr bool is_integral_v =
    is_unsigned_v<T> || is_among<T, int8_t, int16_t, int32_t, int64_t>;
template <class T>
inline constexpr bool is_signed_v = !is_unsigned_v<T>;

template <bool kFirst, class First, class Second>
struct conditional {
  using type = First;
};
template <class First, class Second>
struct conditional<false, First, Second> {
  using type = Second;
};
template <bool kFirst, class First, class Second>
using conditional_t = typename conditional<kFirst, First, Second>::type;

template <class To, class From>
__forceinline__ To bit_cast(const From& value) {
  To result;
  memcpy(&result, &value, sizeof(To));
  return result;
}

template <class T, int kCount>
struct array {
  T items[kCount];
  __forceinline__ const T& operator[](int index) const { return items[index]; }
};

using ::atan2, ::cos, ::exp, ::expm1, ::hypot, ::log1p, ::sin;
__forceinline__ float abs(float x) { return fabsf(x); }
__forceinline__ double abs(double x) { return fabs(x); }

namespace numbers {
template <class T>
inline constexpr T ln2_v = T(0.693147180559945309417);
inline constexpr double log2e = 1.44269504088896340736, log10e = 0.434294481903251827651;
inline constexpr double pi = 3.14159265358979323846;
}  // namespace numbers

}  // namespace std
