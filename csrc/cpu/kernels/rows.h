// The walk for kernels that work along the last dim.
#pragma once

#include <cstdlib>
#include <initializer_list>

#include "cpu/kernel.h"
#include "cpu/parallel.h"

namespace rl {

struct Row {
  char* data;
  int64_t step;  // in bytes

  char* at(int64_t index) const { return data + index * step; }
  Row from(int64_t index) const { return {at(index), step}; }
};

// Evenly spaced rows of one array.
struct Rows {
  char* data;
  int64_t step, pitch;  // in bytes: along a row, and from one row to the next

  Row operator[](int64_t row) const { return {data + row * pitch, step}; }
  Rows from(int64_t row) const { return {data + row * pitch, step, pitch}; }
  // Whether memory runs across the rows, so that they are best read side by side.
  bool interleaved() const { return pitch != 0 && std::abs(pitch) < std::abs(step); }
};

struct RowOperand {
  Array leading;
  int64_t step;
};

// An array whose last dim is the row. One without dims is a row of one element.
inline RowOperand along_rows(const Array& array) {
  return array.ndim == 0 ? RowOperand{array, 0}
                         : RowOperand{array.leading(), array.byte_stride(-1)};
}
inline RowOperand one_per_row(const Array& array) { return {array, 0}; }
inline int64_t row_length(const Array& array) { return array.ndim == 0 ? 1 : array.size(-1); }

// The most rows that a kernel should read side by side.
inline constexpr int64_t kMaxRowsAbreast = 1024;

void walk_row_groups(std::initializer_list<RowOperand> operands, int64_t row_cost,
                     void (*body)(const void* context, const Rows* rows, int64_t count),
                     const void* context);

// Calls body(rows, count) on threads, where rows[k] holds `count` rows of operand k. The operands
// broadcast against the first. `row_cost` is a row's work in the units of kGrain; 0 does nothing.
// How the rows are grouped depends on the number of threads.
template <class Body>
void for_row_groups(std::initializer_list<RowOperand> operands, int64_t row_cost,
                    const Body& body) {
  walk_row_groups(
      operands, row_cost,
      [](const void* context, const Rows* rows, int64_t count) {
        (*static_cast<const Body*>(context))(rows, count);
      },
      &body);
}

// Divides one long row among the threads, for work whose result does not depend on the division.
struct Pieces {
  static constexpr int64_t kMost = 64;

  explicit Pieces(int64_t length, int64_t shortest = 2 * kGrain)
      : length(length),
        count(length < 2 * shortest
                  ? 1
                  : std::min({length / shortest, int64_t(2) * thread_count(), kMost})) {}

  int64_t start(int64_t piece) const {
    return count == 1 ? length * piece : length * piece / count;
  }

  // Calls body(piece, begin, end) on threads.
  template <class Body>
  void run(const Body& body) const {
    parallel_tasks(count, [&](int64_t piece) { body(piece, start(piece), start(piece + 1)); });
  }

  int64_t length, count;
};

}  // namespace rl
