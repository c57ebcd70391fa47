// QR, least squares, eigenvalues and singular values. See batch.h for the operands' layout.
#include "base/allocator.h"
#include "cpu/lapack/batch.h"

namespace rl {
namespace {

// Arrays: A [m, n], which becomes R and the reflectors; tau [min(m, n)].
RL_KERNEL(qr) {
  for_each_matrix(launch, []<class T>(BatchItem<T> item) {
    const Matrix<T> a = item.matrix(0);
    lapack<T, "geqrf">(a.rows, a.columns, a.data, a.pitch(), item.vector(1));
  });
}

// Arrays: reflectors [m, n], which become the first columns of their product; tau [k], aligned.
// m >= n >= k.
RL_KERNEL(householder_product) {
  for_each_matrix(launch, []<class T>(BatchItem<T> item) {
    const Matrix<T> a = item.matrix(0);
    lapack<T, "orgqr", "ungqr">(a.rows, a.columns, item.length(1), a.data, a.pitch(),
                                item.vector(1));
  });
}

// Arrays: A [m, n], destroyed; B [max(m, n), k], whose first n rows become the solution; singular
// values [min(m, n)]; rank (int32); info. Scalars: gels, gelsy, gelsd or gelss as 0 to 3; rcond.
RL_KERNEL(lstsq) {
  const int64_t driver = launch.integer(0);
  for_each_matrix(launch, [&]<class T>(BatchItem<T> item) {
    const Matrix<T> a = item.matrix(0), b = item.matrix(1);
    if (!a.is_finite() || !b.is_finite()) return item.report(kNotFinite);
    const int m = a.rows, n = a.columns, k = b.columns;
    const auto rcond = RealOf<T>(launch.real(1));
    auto* values = item.template vector<RealOf<T>>(2);
    int* rank = item.template vector<int>(3);
    if (driver == 0) {
      item.report(lapack<T, "gels">('N', m, n, k, a.data, m, b.data, b.rows));
    } else if (driver == 1) {
      const Buffer<int> order(n);
      std::fill_n(order.data(), n, 0);  // any column may be moved
      item.report(
          lapack<T, "gelsy">(m, n, k, a.data, m, b.data, b.rows, order.data(), rcond, rank));
    } else if (driver == 2) {
      item.report(lapack<T, "gelsd">(m, n, k, a.data, m, b.data, b.rows, values, rcond, rank));
    } else {
      item.report(lapack<T, "gelss">(m, n, k, a.data, m, b.data, b.rows, values, rcond, rank));
    }
  });
}

// Arrays: A [n, n], which becomes the eigenvectors; eigenvalues [n]; info. Scalars: upper, vectors.
RL_KERNEL(eigh) {
  const bool upper = launch.flag(0), vectors = launch.flag(1);
  for_each_matrix(launch, [&]<class T>(BatchItem<T> item) {
    const Matrix<T> a = item.matrix(0);
    if (vectors) check_countable(2 * a.numel() + 256 * int64_t(a.rows));
    if (!a.is_finite(upper ? Part::kUpper : Part::kLower)) return item.report(kNotFinite);
    item.report(lapack<T, "syevd", "heevd">(vectors ? 'V' : 'N', upper ? 'U' : 'L', a.rows, a.data,
                                            a.pitch(), item.template vector<RealOf<T>>(1)));
  });
}

// LAPACK gives a conjugate pair of eigenvectors as two real columns: their real and imaginary part.
template <class T>
int eig_of_real(Matrix<T> a, Complex<T>* values, Matrix<Complex<T>> vectors) {
  const int n = a.rows;
  const Buffer<T> space(2 * int64_t(n) + vectors.numel());
  T *real = space.data(), *imag = real + n;
  const Matrix<T> parts{imag + n, n, vectors.columns};
  const int status = lapack<T, "geev">('N', parts.columns ? 'V' : 'N', n, a.data, n, real, imag,
                                       nullptr, 1, parts.data, n);
  if (status != 0) return status;
  for (int k = 0; k < n; ++k) values[k] = {real[k], imag[k]};
  for (int k = 0; k < parts.columns; ++k) {
    const bool is_pair = imag[k] != 0 && k + 1 < n;
    for (int row = 0; row < n; ++row) {
      vectors(row, k) = {parts(row, k), is_pair ? parts(row, k + 1) : 0};
      if (is_pair) vectors(row, k + 1) = conjugate(vectors(row, k));
    }
    k += is_pair;
  }
  return 0;
}

// Arrays: A [n, n], destroyed; complex eigenvalues [n] and eigenvectors [n, n or 0]; info.
RL_KERNEL(eig) {
  for_each_matrix(launch, []<class T>(BatchItem<T> item) {
    using Z = Complex<RealOf<T>>;
    const Matrix<T> a = item.matrix(0);
    const Matrix<Z> vectors{item.template vector<Z>(2), a.rows, item.length(2)};
    if (!a.is_finite()) return item.report(kNotFinite);
    if constexpr (kIsComplex<T>) {
      item.report(lapack<T, "geev">('N', vectors.columns ? 'V' : 'N', a.rows, a.data, a.rows,
                                    item.vector(1), nullptr, 1, vectors.data, a.rows));
    } else {
      item.report(eig_of_real(a, item.template vector<Z>(1), vectors));
    }
  });
}

// Arrays: A [m, n], destroyed; U [m, m or k or 0]; S [k]; Vh [n or k or 0, n]; info. k = min(m, n).
RL_KERNEL(svd) {
  for_each_matrix(launch, []<class T>(BatchItem<T> item) {
    const Matrix<T> a = item.matrix(0), u = item.matrix(1), vh = item.matrix(3);
    const int64_t k = item.length(2);
    const char job = u.columns == 0 ? 'N' : u.columns > k || vh.rows > k ? 'A' : 'S';
    if (job != 'N') check_countable(k * (5 * k + 256) + kIsComplex<T> * 2 * a.numel());
    if (!a.is_finite()) return item.report(kNotFinite);
    item.report(lapack<T, "gesdd">(job, a.rows, a.columns, a.data, a.pitch(),
                                   item.template vector<RealOf<T>>(2), u.data, u.pitch(), vh.data,
                                   vh.pitch()));
  });
}

}  // namespace
}  // namespace rl
