// Runs a generated pointwise loop over any strides and dtypes.
#pragma once

#include "cpu/kernel.h"

namespace rl {

// `pointers` are the outputs, then the inputs, each `count` contiguous elements. An input whose
// bit is set in `repeated` is a single element.
using PointwiseLoop = void (*)(char* const* pointers, uint32_t repeated, int64_t count);

// Registered under a formula's name. Null where the formula has no loop for a dtype.
struct PointwiseLoops {
  PointwiseLoop by_dtype[kDTypeCount];
  bool costly;
};

// The context of pointwise_kernel.
struct PointwisePlan {
  PointwiseLoop loop;
  PointwiseLoop narrow_loop;  // takes runs of a 16-bit `common` as they are stored; may be null
  DType common;               // inputs round to this first
  DType computed;             // the loop's own type
  DType result;               // the first output rounds to this before it is stored
  uint8_t outputs;
  uint32_t masks;      // operands that the loop reads or writes as bool
  uint32_t unrounded;  // inputs that skip `common`
  bool costly;         // worth threads even when short
};

// Arrays: the outputs, then the inputs, which broadcast against them.
void pointwise_kernel(const Launch& launch);

}  // namespace rl
