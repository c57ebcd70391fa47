// Type promotion.
#pragma once

#include <optional>

#include "base/dtype.h"

namespace rl {

DType promote_types(DType first, DType second);

// A write may narrow a value, but not lower its category.
constexpr bool can_cast(DType from, DType to) { return category(from) <= category(to); }

// The common dtype of some operands. A lower tier counts only if its category is higher.
class Promotion {
 public:
  enum Tier { kWithDims, kZeroDim, kNumber };

  void add(DType dtype, Tier tier) {
    std::optional<DType>& seen = tiers_[tier];
    seen = !seen || *seen == dtype ? dtype : promote_types(*seen, dtype);
  }

  DType result() const {
    std::optional<DType> lower;
    for (Tier tier : {kNumber, kZeroDim, kWithDims}) {
      const std::optional<DType> higher = tiers_[tier];
      if (!higher) continue;
      if (!lower || category(*lower) <= category(*higher)) {
        lower = higher;
      } else if (is_inexact(*higher)) {
        lower = complex_dtype(*higher);  // a float keeps its width on turning complex
      }
    }
    return lower.value_or(DType::Bool);
  }

 private:
  std::optional<DType> tiers_[3];
};

}  // namespace rl
