// Some of an array's dims, taken as one.
#pragma once

#include "cpu/strided.h"
#include "cpu/vec.h"

namespace rl::RL_ISA {

inline StridedLoop walk_of(const Array& array, int first, int count) {
  return StridedLoop({array.dims(first, count)}, StridedLoop::kLogicalOrder);
}

// Calls visit(place, offset, step, count) for evenly spaced runs among `count` steps of a walk.
template <class Visit>
void for_runs_of(const StridedLoop& walk, int64_t first, int64_t count, const Visit& visit) {
  int64_t place = 0;
  walk.for_runs(first, first + count, [&](char* const* at, const int64_t* steps, int64_t length) {
    visit(place, at[0] - walk.base[0], steps[0], length);
    place += length;
  });
}

inline void list_offsets(int64_t* offsets, const StridedLoop& walk, int64_t first, int64_t count) {
  for_runs_of(walk, first, count, [=](int64_t place, int64_t offset, int64_t step, int64_t length) {
    for (int64_t i = 0; i < length; ++i) offsets[place + i] = offset + i * step;
  });
}

}  // namespace rl::RL_ISA
