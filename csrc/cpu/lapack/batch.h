// The walk over batches of matrices. Every operand of these kernels has the same leading dims,
// followed by a dense column-major matrix, a dense vector or nothing. What is written is aligned.
// `pivots` and `info` are int32. `info` starts as zero, and takes LAPACK's status.
#pragma once

#include <climits>

#include "cpu/lapack/openblas.h"
#include "cpu/strided.h"
#include "cpu/watch.h"

namespace rl {

// The `info` of a matrix that was not attempted: NaN can make LAPACK loop, or index out of bounds.
inline constexpr int kNotFinite = -1;

enum class Part { kWhole, kUpper, kLower };

template <class T>
using RealOf = std::conditional_t<sizeof(T) == (kIsComplex<T> ? 8 : 4), float, double>;

template <class T>
T conjugate(T value) {
  if constexpr (kIsComplex<T>) value.imag = -value.imag;
  return value;
}

// The cheap magnitude by which LAPACK chooses pivots.
template <class T>
RealOf<T> taxicab_size(T value) {
  if constexpr (kIsComplex<T>) {
    return std::abs(value.real) + std::abs(value.imag);
  } else {
    return std::abs(value);
  }
}

template <class T>
struct Matrix {
  T* data;
  int rows, columns;

  int pitch() const { return std::max(rows, 1); }
  int64_t numel() const { return int64_t(rows) * columns; }
  T& operator()(int row, int column) const { return data[row + int64_t(column) * rows]; }

  bool is_finite(Part part = Part::kWhole) const {
    bool finite = true;
    for (int column = 0; column < columns; ++column) {
      const int end = part == Part::kUpper ? column + 1 : rows;
      for (int row = part == Part::kLower ? column : 0; row < end; ++row) {
        finite &= (*this)(row, column) - (*this)(row, column) == T(0);  // else NaN
      }
    }
    return finite;
  }

  void keep_triangle(bool upper) const {
    for (int column = 0; column < columns; ++column) {
      T* first = &(*this)(0, column);
      std::fill(upper ? first + column + 1 : first, first + (upper ? rows : column), T(0));
    }
  }
};

// One element of the batch, from each operand.
template <class T>
struct BatchItem {
  const Launch& launch;
  char* const* pointers;

  Matrix<T> matrix(int operand) const {
    const Array& array = launch.arrays[operand];
    return {vector(operand), int(array.size(-2)), int(array.size(-1))};
  }
  template <class Element = T>
  Element* vector(int operand) const {
    return reinterpret_cast<Element*>(pointers[operand]);
  }
  int length(int operand) const { return int(launch.arrays[operand].size(-1)); }
  void report(int status) const { *vector<int>(int(launch.arrays.size()) - 1) = status; }
};

inline void check_countable(int64_t elements) {
  if (elements > INT_MAX) {
    fail(ErrorKind::Runtime, "the matrix is too large: LAPACK would need an array of ", elements,
         " elements, and counts only to ", INT_MAX);
  }
}

// Calls body(item) for each matrix of the first operand, unless they are empty. Either our threads
// share the batch, or OpenBLAS's share each matrix.
template <class Body>
void for_each_matrix(const Launch& launch, const Body& body) {
  constexpr int64_t kSmallMatrix = 96 * 96;
  const Array& first = launch.arrays[0];
  if (first.numel() == 0) return;
  Array batches[kMaxOperands]{};
  int count = 0;
  int64_t largest = 0;
  for (const Array& array : launch.arrays) {
    const int own_dims = array.ndim - (first.ndim - 2);
    batches[count++] = array.leading(own_dims);
    if (own_dims == 2) largest = std::max(largest, array.size(-2) * array.size(-1));
  }
  check_countable(largest);
  const StridedLoop loop(std::span(batches, count));
  const bool shares_batch = largest <= kSmallMatrix || loop.numel >= 2 * thread_count();
  const int64_t grain = std::max(kGrain / (16 * largest), loop.numel / kMaxOpenBlasThreads + 1);
  const int wanted = shares_batch
                         ? int(std::min<int64_t>(thread_count(), divide_up(loop.numel, grain)))
                         : thread_count();
  // The SVD's workspace is the largest: about seven times the matrix.
  const size_t workspace = 8 * largest * itemsize(first.dtype) * (shares_batch ? wanted : 1);
  const OpenBlasThreads threads(wanted, !shares_batch, workspace);
  visit<float, double, Complex<float>, Complex<double>>(first.dtype, [&]<class T>() {
    const auto run = [&](int64_t begin, int64_t end) {
      loop.for_each(begin, end,
                    [&](char* const* pointers) { body(BatchItem<T>{launch, pointers}); });
    };
    if (threads.count() == 1) {
      for (int64_t begin = 0; begin < loop.numel; begin += grain) {
        if (begin > 0) Watch::poll();
        run(begin, std::min(begin + grain, loop.numel));
      }
      return;
    }
    shares_batch ? parallel_for(loop.numel, grain, run)
                 : on_deep_stack([&] { run(0, loop.numel); });
  });
}

}  // namespace rl
