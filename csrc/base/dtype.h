// Element types: their properties and their C++ types.
#pragma once

#include <cstdint>
#include <cstring>
#include <type_traits>

#include "base/convert.h"
#include "base/error.h"

namespace rl {

// X(enumerator, C++ type, Python name, category)
#define RL_DTYPES(X)                                    \
  X(Bool, bool, "bool", Bool)                           \
  X(UInt8, uint8_t, "uint8", Integer)                   \
  X(Int8, int8_t, "int8", Integer)                      \
  X(Int16, int16_t, "int16", Integer)                   \
  X(Int32, int32_t, "int32", Integer)                   \
  X(Int64, int64_t, "int64", Integer)                   \
  X(UInt16, uint16_t, "uint16", Integer)                \
  X(UInt32, uint32_t, "uint32", Integer)                \
  X(UInt64, uint64_t, "uint64", Integer)                \
  X(Float16, Half, "float16", Float)                    \
  X(BFloat16, BFloat16, "bfloat16", Float)              \
  X(Float32, float, "float32", Float)                   \
  X(Float64, double, "float64", Float)                  \
  X(Complex32, Complex<Half>, "complex32", Complex)     \
  X(Complex64, Complex<float>, "complex64", Complex)    \
  X(Complex128, Complex<double>, "complex128", Complex) \
  X(Float8E4M3, Float8E4M3, "float8_e4m3fn", Float)     \
  X(Float8E5M2, Float8E5M2, "float8_e5m2", Float)

enum class DType : uint8_t {
#define RL_ENUMERATOR(enumerator, ...) enumerator,
  RL_DTYPES(RL_ENUMERATOR)
#undef RL_ENUMERATOR
};

enum class Category : uint8_t { Bool, Integer, Float, Complex };

struct DTypeInfo {
  const char* name;
  int itemsize;
  Category category;
  bool is_signed;
};

inline constexpr DTypeInfo kDTypes[] = {
#define RL_INFO(enumerator, type, name, category) \
  {name, sizeof(type), Category::category, !std::is_unsigned_v<type>},
    RL_DTYPES(RL_INFO)
#undef RL_INFO
};
inline constexpr int kDTypeCount = sizeof(kDTypes) / sizeof(kDTypes[0]);
inline constexpr int kMaxItemsize = 16;

constexpr const char* name_of(DType dtype) { return kDTypes[int(dtype)].name; }
constexpr int itemsize(DType dtype) { return kDTypes[int(dtype)].itemsize; }
constexpr Category category(DType dtype) { return kDTypes[int(dtype)].category; }
constexpr bool is_signed(DType dtype) { return kDTypes[int(dtype)].is_signed; }
constexpr bool is_complex(DType dtype) { return category(dtype) == Category::Complex; }
constexpr bool is_inexact(DType dtype) { return category(dtype) >= Category::Float; }

// The dtype in which arithmetic on `dtype` is carried out.
constexpr DType compute_dtype(DType dtype) {
  if (dtype == DType::Float16 || dtype == DType::BFloat16) return DType::Float32;
  return dtype == DType::Complex32 ? DType::Complex64 : dtype;
}

constexpr DType real_dtype(DType dtype) {
  if (dtype == DType::Complex32) return DType::Float16;
  if (dtype == DType::Complex64) return DType::Float32;
  return dtype == DType::Complex128 ? DType::Float64 : dtype;
}

constexpr DType complex_dtype(DType dtype) {
  if (is_complex(dtype)) return dtype;
  if (dtype == DType::Float16) return DType::Complex32;
  return dtype == DType::Float64 ? DType::Complex128 : DType::Complex64;
}

template <class T>
struct DTypeOf;
#define RL_DTYPE_OF(enumerator, type, ...) \
  template <>                              \
  struct DTypeOf<type> : std::integral_constant<DType, DType::enumerator> {};
RL_DTYPES(RL_DTYPE_OF)
#undef RL_DTYPE_OF
template <class T>
inline constexpr DType kDTypeOf = DTypeOf<T>::value;

// A set of dtypes, with a bit for each.
template <class... Types>
inline constexpr uint32_t kDTypeSet = (0u | ... | (1u << int(kDTypeOf<Types>)));

[[noreturn]] inline void refuse_dtype(DType dtype) {
  fail(ErrorKind::NotImplemented, "not implemented for torch.", name_of(dtype));
}

// Calls `body.template operator()<T>()` with the C++ type of `dtype`.
template <class Body>
decltype(auto) visit_any(DType dtype, Body&& body) {
  switch (dtype) {
#define RL_CASE(enumerator, type, ...) \
  case DType::enumerator:              \
    return body.template operator()<type>();
    RL_DTYPES(RL_CASE)
#undef RL_CASE
  }
  __builtin_unreachable();
}

// The same for the listed types only; any other dtype is refused.
template <class... Types, class Body>
void visit(DType dtype, Body&& body) {
  if (!((dtype == kDTypeOf<Types> && (body.template operator()<Types>(), true)) || ...)) {
    refuse_dtype(dtype);
  }
}

// Data may sit at any address, so single elements are read and written through these.
template <class T>
T read(const void* address) {
  if constexpr (std::is_same_v<T, bool>) {
    return read<uint8_t>(address) != 0;  // a reinterpreted byte may hold any value
  } else {
    T value;
    std::memcpy(&value, address, sizeof(T));
    return value;
  }
}

template <class T>
void write(void* address, T value) {
  std::memcpy(address, &value, sizeof(T));
}

}  // namespace rl
