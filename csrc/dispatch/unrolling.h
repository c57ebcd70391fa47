// Reductions so short that a fused program writes them out, term by term.
#pragma once

#include "dispatch/deferred.h"

namespace rl {

inline constexpr int64_t kShortestLoop = 4;

struct Unrolling {
  const char* kernel;
  Arithmetic combine;
  std::optional<Arithmetic> map;
};

// Null unless the step is a reduction of floats by arithmetic that chains have.
const Unrolling* unrolling_of(const Step& step);
// If so it is wherever it is computed, so that it always rounds alike.
bool is_unrolled(const Step& step);

}  // namespace rl
