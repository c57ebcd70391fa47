// The narrowest dtype that holds two others.
#include "dispatch/promotion.h"

#include <utility>

namespace rl {

DType promote_types(DType first, DType second) {
  if (first == second) return first;
  const auto refuse = [=](const char* reason) {
    fail(ErrorKind::Runtime, "cannot promote torch.", name_of(first), " with torch.",
         name_of(second), ": ", reason, "; convert one of them with .to()");
  };
  if (first >= DType::Float8E4M3 || second >= DType::Float8E4M3) refuse("float8 only stores");
  const auto rank = [](DType dtype) { return std::pair(category(dtype), itemsize(dtype)); };
  const DType higher = rank(first) < rank(second) ? second : first;
  const DType lower = higher == first ? second : first;
  if (is_complex(higher) && is_inexact(lower)) {
    return complex_dtype(promote_types(real_dtype(higher), real_dtype(lower)));
  }
  if (category(lower) != category(higher)) return higher;
  if (category(higher) == Category::Float) return itemsize(higher) == 2 ? DType::Float32 : higher;
  if (is_signed(lower) == is_signed(higher)) return higher;
  if (is_signed(higher) && itemsize(higher) > itemsize(lower)) return higher;
  if (itemsize(higher) == 8) refuse("no integer type holds both");
  return itemsize(higher) == 1 ? DType::Int16 : itemsize(higher) == 2 ? DType::Int32 : DType::Int64;
}

}  // namespace rl
