// Runs a generated reduction over any dims, strides and dtypes.
#pragma once

#include "cpu/kernel.h"

namespace rl {

// Inputs are as for a PointwiseLoop. Totals are dense, and already hold a value.
struct ReductionLoop {
  void (*reset)(char* totals, int64_t count);  // to the identity
  // Combines each of `rows` runs into its own total.
  void (*along)(char* totals, char* const* inputs, const int64_t* pitches, uint32_t repeated,
                int64_t count, int64_t rows);
  // Combines `rows` runs into `count` totals, element by element.
  void (*across)(char* totals, char* const* inputs, const int64_t* pitches, uint32_t repeated,
                 int64_t count, int64_t rows);
  void (*merge)(char* totals, const char* others, int64_t count);
};

// Registered under a reduction's name.
struct ReductionLoops {
  ReductionLoop by_dtype[kDTypeCount];
};

// The context of reduce_kernel.
struct ReductionPlan {
  const ReductionLoop* loop;
  DType common;    // inputs round to this first
  DType computed;  // the type of the totals
};

// Arrays: (result, inputs...). The first input gives the shape, and the others broadcast against
// it. The result has the same number of dims, with size 1 in those that are reduced.
void reduce_kernel(const Launch& launch);

}  // namespace rl
