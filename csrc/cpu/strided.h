// The one iterator over strided arrays.
#pragma once

#include <algorithm>
#include <cstdlib>
#include <initializer_list>

#include "cpu/kernel.h"
#include "cpu/parallel.h"
#include "cpu/watch.h"

namespace rl {

inline constexpr int kMaxOperands = 16;

// Walks several arrays together. They broadcast against the first, which gives the shape.
// Dims are held innermost first, without those of size 1, and merged where memory allows.
class StridedLoop {
 public:
  enum Order {
    kMemoryOrder,   // follows the first array's strides, then the next one's
    kLogicalOrder,  // row-major, whatever the strides
  };

  // Only the dims whose bit is set in `dim_mask` are walked.
  explicit StridedLoop(std::span<const Array> arrays, Order order = kMemoryOrder,
                       uint64_t dim_mask = ~uint64_t(0));
  explicit StridedLoop(std::initializer_list<Array> arrays, Order order = kMemoryOrder)
      : StridedLoop(std::span(arrays.begin(), arrays.size()), order) {}

  // Calls run(pointers, byte_strides, count) for the runs that make up elements [begin, end).
  template <class Run>
  void for_runs(int64_t begin, int64_t end, const Run& run) const {
    for_runs_from(base, begin, end, run);
  }

  // The same, with each array starting at another address.
  template <class Run>
  void for_runs_from(char* const* origin, int64_t begin, int64_t end, const Run& run) const {
    char* pointers[kMaxOperands];
    int64_t position[kMaxDims];
    while (begin < end) {
      const int64_t stop = end - begin > Watch::kStretch ? end_of_stretch(begin) : end;
      locate(origin, begin, 0, pointers, position);
      while (true) {
        const int64_t count = std::min(sizes[0] - position[0], stop - begin);
        run(static_cast<char* const*>(pointers), static_cast<const int64_t*>(strides[0]), count);
        if ((begin += count) == stop) break;
        if (position[0]) advance(0, -position[0], pointers);
        position[0] = 0;
        for (int dim = 1;; ++dim) {
          advance(dim, 1, pointers);
          if (++position[dim] < sizes[dim]) break;
          advance(dim, -sizes[dim], pointers);
          position[dim] = 0;
        }
      }
    }
  }

  template <class Run>
  void parallel_runs(int64_t grain, const Run& run) const {
    parallel_for(numel, grain, [&](int64_t begin, int64_t end) { for_runs(begin, end, run); });
  }

  // Calls each(pointers) for elements [begin, end). With Array::leading(), that is once per row.
  template <class Each>
  void for_each(int64_t begin, int64_t end, const Each& each) const {
    for_runs(begin, end, [&](char* const* first, const int64_t* steps, int64_t count) {
      char* pointers[kMaxOperands];
      for (int64_t i = 0; i < count; ++i) {
        for (int k = 0; k < operands; ++k) pointers[k] = first[k] + i * steps[k];
        each(static_cast<char* const*>(pointers));
      }
    });
  }

  // Finds element `index` of the walk over dims `first_dim` and up.
  void locate(char* const* origin, int64_t index, int first_dim, char** pointers,
              int64_t* position) const {
    for (int k = 0; k < operands; ++k) pointers[k] = origin[k];
    for (int dim = first_dim; dim < ndim; ++dim) {
      position[dim] = index < sizes[dim] ? index : index % sizes[dim];
      index = index < sizes[dim] ? 0 : index / sizes[dim];
      advance(dim, position[dim], pointers);
    }
  }

  void locate(char* const* origin, int64_t index, int first_dim, char** pointers) const {
    int64_t position[kMaxDims];
    locate(origin, index, first_dim, pointers, position);
  }

  void advance(int dim, int64_t steps, char** pointers) const {
    for (int k = 0; k < operands; ++k) pointers[k] += steps * strides[dim][k];
  }

  void swap_dims(int first, int second);
  // Whether steps along different dims may lead to one element of the first array.
  bool may_revisit() const;

  int operands;
  int ndim;  // at least 1; dim 1 is valid too, with size 1 if it does not exist
  int64_t numel;
  char* base[kMaxOperands];
  int64_t sizes[kMaxDims];
  int64_t strides[kMaxDims][kMaxOperands];  // in bytes

 private:
  // Polls the Watch, and says how far to go until the next poll. Only a longer run is cut.
  int64_t end_of_stretch(int64_t begin) const;
  bool belongs_inside(int dim, int other) const;
  void merge_dims();
};

}  // namespace rl
