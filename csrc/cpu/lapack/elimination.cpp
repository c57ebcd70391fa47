// Triangular factorizations, and solving from them. See batch.h for the operands' layout.
#include <limits>
#include <optional>

#include "base/allocator.h"
#include "cpu/lapack/batch.h"

namespace rl {
namespace {

// Up to this size a plain loop is done before OpenBLAS has taken its lock and packed its operands.
constexpr int kTiny = 8;

// Calls body(size), where the commonest sizes are constants, so that their loops unroll.
template <class Body>
auto with_known_size(int size, const Body& body) {
  switch (size) {
    case 2:
      return body(std::integral_constant<int, 2>{});
    case 3:
      return body(std::integral_constant<int, 3>{});
    case 4:
      return body(std::integral_constant<int, 4>{});
    default:
      return body(size);
  }
}

template <class T>
void swap_rows(Matrix<T> matrix, int first, int second) {
  if (first == second) return;
  for (int column = 0; column < matrix.columns; ++column) {
    std::swap(matrix(first, column), matrix(second, column));
  }
}

// OpenBLAS multiplies by the reciprocal of a diagonal element, which for these is infinite.
template <class T>
bool has_subnormal_diagonal(Matrix<T> a) {
  bool found = false;
  for (int k = 0; k < std::min(a.rows, a.columns); ++k) {
    const RealOf<T> size = taxicab_size(read<T>(&a(k, k)));
    found |= size > 0 && size < std::numeric_limits<RealOf<T>>::min();
  }
  return found;
}

template <class T>
int factor_plainly(T* data, auto known_rows, auto known_columns, int* pivots) {
  const int rows = known_rows, columns = known_columns, steps = std::min(rows, columns);
  const Matrix<T> a{data, rows, columns};
  int status = 0;
#pragma GCC unroll 4
  for (int k = 0; k < steps; ++k) {
    int best = k;
#pragma GCC unroll 4
    for (int row = k + 1; row < rows; ++row) {
      best = taxicab_size(a(row, k)) > taxicab_size(a(best, k)) ? row : best;
    }
    pivots[k] = best + 1;
    swap_rows(a, k, best);
    const T pivot = a(k, k);
    const bool is_zero = pivot == T(0);
    if (is_zero && status == 0) status = k + 1;
#pragma GCC unroll 4
    for (int row = k + 1; row < rows; ++row) {
      const T factor = a(row, k) = is_zero ? a(row, k) : a(row, k) / pivot;
#pragma GCC unroll 4
      for (int column = k + 1; column < columns; ++column) {
        a(row, column) = a(row, column) - factor * a(k, column);
      }
    }
  }
  return status;
}

struct Triangle {
  bool upper, unit, adjoint;
};

template <bool kDownward, class T>
void substitute_plainly(Matrix<T> b, const T* a, auto known, Triangle triangle) {
  const int size = known;
  const int64_t down = triangle.adjoint ? size : 1, across = triangle.adjoint ? 1 : size;
  // Counts rows and columns in the order in which they are solved.
  const auto place = [&](int i) { return kDownward ? i : size - 1 - i; };
  const auto entry = [&](int i, int j) {
    const T stored = read<T>(a + place(i) * down + place(j) * across);
    return triangle.adjoint ? conjugate(stored) : stored;
  };
  for (T* column = b.data; column != b.data + b.numel(); column += size) {
#pragma GCC unroll 4
    for (int i = 0; i < size; ++i) {
      T rest = column[place(i)];
#pragma GCC unroll 4
      for (int j = 0; j < i; ++j) rest = rest - entry(i, j) * column[place(j)];
      column[place(i)] = triangle.unit ? rest : rest / entry(i, i);
    }
  }
}

template <class T>
void substitute(Matrix<T> b, Matrix<T> a, Triangle triangle) {
  if ((b.rows <= kTiny && b.columns <= kTiny) || (!triangle.unit && has_subnormal_diagonal(a))) {
    return with_known_size(b.rows, [&](auto size) {
      triangle.upper == triangle.adjoint ? substitute_plainly<true>(b, a.data, size, triangle)
                                         : substitute_plainly<false>(b, a.data, size, triangle);
    });
  }
  std::optional<Scratch<T>> aligned;
  if (reinterpret_cast<uintptr_t>(a.data) % sizeof(T) != 0) {
    void* copy = aligned.emplace(a.numel()).data();
    a.data = static_cast<T*>(std::memcpy(copy, a.data, a.numel() * sizeof(T)));
  }
  // The numbers that CBLAS fixes.
  enum { kPlain = 111, kAdjoint = 113, kUpper = 121, kLower, kNotUnit = 131, kUnit, kLeft = 141 };
  using Factor = std::conditional_t<kIsComplex<T>, const T*, T>;
  static const auto trsm =
      reinterpret_cast<void (*)(int, int, int, int, int, int, int, Factor, T*, int, T*, int)>(
          openblas_symbol(std::string("cblas_") + kTypeLetter<T> + "trsm"));
  const auto solve = [&](Factor one) {
    const OpenBlasCall call;
    trsm(kColumnMajor, kLeft, triangle.upper ? kUpper : kLower,
         triangle.adjoint ? kAdjoint : kPlain, triangle.unit ? kUnit : kNotUnit, b.rows, b.columns,
         one, a.data, a.pitch(), b.data, b.pitch());
  };
  if constexpr (const T one(1); kIsComplex<T>) {
    solve(&one);
  } else {
    solve(one);
  }
}

int checked_row(int64_t pivot, int rows) {
  if (pivot < 1 || pivot > rows) {
    fail(ErrorKind::Runtime, "'pivots' must name rows from 1 to ", rows, ", but names ", pivot);
  }
  return int(pivot - 1);
}

template <class T>
void apply_pivots(Matrix<T> b, const int* pivots, int count, bool undo) {
  constexpr int kBand = 16;  // columns that stay in the cache through all the swaps
  for (int column = 0; column < b.columns; column += std::min(kBand, b.columns - column)) {
    const Matrix<T> band{&b(0, column), b.rows, std::min(kBand, b.columns - column)};
    for (int i = 0; i < count; ++i) {
      const int row = undo ? count - 1 - i : i;
      swap_rows(band, row, checked_row(read<int>(pivots + row), b.rows));
    }
  }
}

// Arrays: A [m, n], which becomes L and U; pivots [min(m, n)]; what A is a copy of, with any
// strides; info.
RL_KERNEL(lu) {
  const Array& original = launch.arrays[2];
  for_each_matrix(launch, [&]<class T>(BatchItem<T> item) {
    const Matrix<T> a = item.matrix(0);
    int* pivots = item.template vector<int>(1);
    if (a.rows == a.columns && a.rows <= kTiny) {
      return item.report(with_known_size(
          a.rows, [&](auto size) { return factor_plainly(a.data, size, size, pivots); }));
    }
    item.report(lapack<T, "getrf">(a.rows, a.columns, a.data, a.pitch(), pivots));
    if (!has_subnormal_diagonal(a)) return;
    for (int column = 0; column < a.columns; ++column) {
      for (int row = 0; row < a.rows; ++row) {
        a(row, column) =
            read<T>(item.vector(2) + row * original.stride(-2) + column * original.stride(-1));
      }
    }
    item.report(factor_plainly(a.data, a.rows, a.columns, pivots));
  });
}

// Arrays: B [m, k], whose rows are swapped as lu swapped A's; pivots [up to m]. Scalars: undo.
RL_KERNEL(pivot_rows) {
  for_each_matrix(launch, [&]<class T>(BatchItem<T> item) {
    apply_pivots(item.matrix(0), item.template vector<int>(1), item.length(1), launch.flag(0));
  });
}

// Arrays: B [n, k], which becomes the solution; A [n, n]. Scalars: upper, unit, adjoint.
RL_KERNEL(triangular_solve) {
  const Triangle triangle{launch.flag(0), launch.flag(1), launch.flag(2)};
  for_each_matrix(launch, [&](auto item) { substitute(item.matrix(0), item.matrix(1), triangle); });
}

// Arrays: B [n, k], which becomes the solution; LU [n, n]; pivots [n]. Scalars: adjoint.
RL_KERNEL(lu_solve) {
  const bool adjoint = launch.flag(0);
  for_each_matrix(launch, [&]<class T>(BatchItem<T> item) {
    const Matrix<T> b = item.matrix(0), lu = item.matrix(1);
    const int* pivots = item.template vector<int>(2);
    if (!adjoint) apply_pivots(b, pivots, b.rows, false);
    substitute(b, lu, {.upper = adjoint, .unit = !adjoint, .adjoint = adjoint});
    substitute(b, lu, {.upper = !adjoint, .unit = adjoint, .adjoint = adjoint});
    if (adjoint) apply_pivots(b, pivots, b.rows, true);
  });
}

// Arrays: A [n, n], which becomes its triangular factor; info. Scalars: upper.
RL_KERNEL(cholesky) {
  const bool upper = launch.flag(0);
  for_each_matrix(launch, [&]<class T>(BatchItem<T> item) {
    const Matrix<T> a = item.matrix(0);
    int status = lapack<T, "potrf">(upper ? 'U' : 'L', a.rows, a.data, a.pitch());
    for (int k = 0; k < (status ? status : a.rows); ++k) {
      if (!(a(k, k) == a(k, k))) status = k + 1;  // OpenBLAS takes NaN for positive
    }
    a.keep_triangle(upper);
    item.report(status);
  });
}

// Arrays: A [n, n], whose lower triangle becomes L and D; pivots [n]; info. Scalars: hermitian.
RL_KERNEL(ldl) {
  const bool hermitian = launch.flag(0);
  for_each_matrix(launch, [&]<class T>(BatchItem<T> item) {
    const Matrix<T> a = item.matrix(0);
    int* pivots = item.template vector<int>(1);
    a.keep_triangle(false);
    if (!a.is_finite()) return item.report(kNotFinite);
    item.report(hermitian ? lapack<T, "sytrf", "hetrf">('L', a.rows, a.data, a.pitch(), pivots)
                          : lapack<T, "sytrf">('L', a.rows, a.data, a.pitch(), pivots));
  });
}

// Arrays: B [n, k], which becomes the solution; LD [n, n] and pivots [n], both aligned.
// Scalars: hermitian.
RL_KERNEL(ldl_solve) {
  const bool hermitian = launch.flag(0);
  for_each_matrix(launch, [&]<class T>(BatchItem<T> item) {
    const Matrix<T> b = item.matrix(0), ld = item.matrix(1);
    const int *pivots = item.template vector<int>(2), n = b.rows;
    for (int k = 0; k < n; ++k) {
      const int pivot = pivots[k];
      checked_row(std::abs(int64_t(pivot)), n);
      if (pivot < 0 && (++k == n || pivots[k] != pivot)) {
        fail(ErrorKind::Runtime, "negative 'pivots' must come in pairs, but ", pivot, " is alone");
      }
    }
    hermitian ? lapack<T, "sytrs", "hetrs">('L', n, b.columns, ld.data, n, pivots, b.data, n)
              : lapack<T, "sytrs">('L', n, b.columns, ld.data, n, pivots, b.data, n);
  });
}

}  // namespace
}  // namespace rl
