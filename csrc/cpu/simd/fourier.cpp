// Fourier transforms of rows whose length has only small prime factors.
#include "base/allocator.h"
#include "cpu/simd/abreast.h"
#include "cpu/simd/butterflies.h"
#include "cpu/strided.h"

namespace rl::RL_ISA {
namespace {

enum class Kind { kComplex, kFromReal, kToReal };

// Transforms a vector's width of rows at a time. A real row of even length is done as a complex
// row of half the length. Pairing two real rows would let one's errors and NaNs into the other.
template <class T>
class ShortTransform {
 public:
  ShortTransform(Kind kind, int64_t length, bool inverse, T scale)
      : kind_(kind),
        length_(length),
        halved_(kind != Kind::kComplex && length % 2 == 0),
        inverse_(inverse),
        scale_(scale),
        plan_(
            remembered<FourierPlan<T>>(halved_ ? length / 2 : length,
                                       kind == Kind::kComplex ? inverse : kind == Kind::kToReal)) {}

  void run(const Array& result, const Array& input,
           const SplitTwiddles<T>* twiddles = nullptr) const {
    const StridedLoop loop({result.leading(), input.leading()});
    const int64_t grain = kWidth * std::max<int64_t>(kGrain / (kWidth * length_), 1);
    parallel_for(loop.numel, grain, [&](int64_t begin, int64_t end) {
      const Scratch<P> space(2 * length_ + 1);
      P *data = space.data(), *spare = data + (halved_ ? length_ / 2 : length_);
      for (int64_t first = begin; first < end; first += kWidth) {
        Abreast<T> to(result.byte_stride(-1)), from(input.byte_stride(-1));
        loop.for_each(first, std::min(first + kWidth, end),
                      [&](char* const* rows) { to.add(rows[0]), from.add(rows[1]); });
        read_input(from, data, spare);
        run_passes<T>(plan_->passes, data);
        if (kind_ == Kind::kFromReal) finish_spectrum(data, result.size(-1));
        if (twiddles) twist(data, result.size(-1), *twiddles, first / kWidth);
        write_result(to, data, result.size(-1));
      }
    });
  }

 private:
  using P = Points<T>;
  using V = Vec<T>;
  static constexpr int kWidth = kLanes<V>;

  static V* vectors(P* data) { return reinterpret_cast<V*>(data); }
  P& input_place(P* data, int64_t index) const { return data[plan_->slots[2 * index] / 2]; }

  void read_input(const Abreast<T>& from, P* data, P* spare) const {
    if (kind_ == Kind::kComplex) {
      from.template read_into<2>(vectors(data), length_, plan_->slots.data());
    } else if (kind_ == Kind::kToReal) {
      from.template read_into<2>(vectors(spare), length_ / 2 + 1, nullptr);
      start_from_half_spectrum(spare, data);
    } else if (halved_) {
      from.template read_into<1>(vectors(data), length_, plan_->slots.data());
    } else {
      from.template read_into<1>(vectors(spare), length_, nullptr);
      for (int64_t j = 0; j < length_; ++j) input_place(data, j) = {vectors(spare)[j], V{}};
    }
  }

  void start_from_half_spectrum(P* spectrum, P* data) const {
    const int64_t half = length_ / 2;
    for (int64_t k = 1; !inverse_ && k <= half; ++k) spectrum[k] = spectrum[k].conj();
    const V first = spectrum[0].real, last = spectrum[half].real;
    data[0] = halved_ ? P{first + last, first - last} : P{first, V{}};
    for (int64_t k = 1; !halved_ && k <= half; ++k) {
      input_place(data, k) = spectrum[k];
      input_place(data, length_ - k) = spectrum[k].conj();
    }
    for (int64_t k = 1; halved_ && k <= half / 2; ++k) {
      const P low = spectrum[k], high = spectrum[half - k].conj();
      const P even = low + high, odd = (low - high) * P::of(plan_->half_step_roots[k]).conj();
      input_place(data, k) = even.plus_i(odd);
      input_place(data, half - k) = even.minus_i(odd).conj();
    }
  }

  void finish_spectrum(P* data, int64_t outputs) const {
    const int64_t half = length_ / 2;
    const P first = data[0];
    data[0] = {halved_ ? first.real + first.imag : first.real, V{}};
    if (halved_) data[half] = {first.real - first.imag, V{}};
    for (int64_t k = 1; halved_ && k <= half / 2; ++k) {
      const P low = data[k] * T(0.5), high = data[half - k].conj() * T(0.5);
      const P even = low + high, odd = (low - high) * P::of(plan_->half_step_roots[k]);
      data[half - k] = even.plus_i(odd).conj();
      data[k] = even.minus_i(odd);
    }
    for (int64_t k = 1; inverse_ && k <= half; ++k) data[k] = data[k].conj();
    for (int64_t k = half + 1; k < outputs; ++k) data[k] = data[length_ - k].conj();
  }

  static void twist(P* data, int64_t outputs, const SplitTwiddles<T>& twiddles, int64_t block) {
    const Complex<T>* shared = &twiddles.by_block[block * outputs];
    for (int64_t k = 1; k < outputs; ++k) {
      const T* own = &twiddles.by_lane[2 * k * kWidth];
      data[k] = data[k] * (P{load<V>(own), load<V>(own + kWidth)} * P::of(shared[k]));
    }
  }

  void write_result(const Abreast<T>& to, P* data, int64_t outputs) const {
    if (kind_ != Kind::kToReal) return to.template write_from<2>(vectors(data), outputs, scale_);
    for (int64_t j = 0; !halved_ && j < outputs; ++j) vectors(data)[j] = data[j].real;
    to.template write_from<1>(vectors(data), outputs, scale_);
  }

  Kind kind_;
  int64_t length_;
  bool halved_, inverse_;
  T scale_;
  std::shared_ptr<const FourierPlan<T>> plan_;
};

int64_t factor_near_root(int64_t length) {
  int64_t factor = int64_t(std::sqrt(double(length)));
  while (length % factor != 0) --factor;
  return factor;
}

// Transforms one row as a matrix: down its columns, a twiddle, then across them. That fills the
// lanes from a single row, and keeps the work on a long one within the cache. With real data, half
// of the columns on the complex side follow from the others and are left out.
template <class T>
class SplitTransform {
 public:
  SplitTransform(Kind kind, int64_t length, bool inverse, T scale)
      : kind_(kind),
        length_(length),
        height_(factor_near_root(length)),
        width_(length / height_),
        columns_(kind == Kind::kToReal ? width_ / 2 + 1 : width_),
        rows_(kind == Kind::kFromReal ? height_ / 2 + 1 : height_),
        down_(kind == Kind::kFromReal ? kind : Kind::kComplex, height_, inverse, 1),
        across_(kind == Kind::kToReal ? kind : Kind::kComplex, width_, inverse, scale),
        twiddles_(remembered<SplitTwiddles<T>>(length, columns_, rows_, inverse)) {}

  // `result` and `input` give the dtype and the last dim of the rows at `to` and `from`.
  void run(const Array& result, char* to, const Array& input, char* from) const {
    const int64_t size = columns_ * rows_, out = result.stride(-1), in = input.stride(-1);
    const Scratch<Z> space(kind_ == Kind::kComplex ? size : 2 * size);
    Z *middle = space.data(), *partial = middle + size;
    const Grid twisted{{columns_, rows_}, {rows_, 1}};
    if (kind_ == Kind::kToReal) {
      gather_spectrum(partial, from, input.byte_stride(-1));
      down_.run(twisted.at(middle), Grid{{columns_, height_}, {1, columns_}}.at(partial),
                twiddles_.get());
    } else {
      down_.run(twisted.at(middle),
                Grid{{columns_, height_}, {in, in * width_}}.at(from, input.dtype),
                twiddles_.get());
    }
    const Grid turned{{rows_, columns_}, {1, rows_}};
    if (kind_ == Kind::kFromReal) {
      across_.run(turned.at(partial), turned.at(middle));
      spread_spectrum(to, result.byte_stride(-1), result.size(-1), partial);
    } else {
      across_.run(Grid{{rows_, width_}, {out, out * height_}}.at(to, result.dtype),
                  turned.at(middle));
    }
  }

 private:
  using Z = Complex<T>;

  struct Grid {
    int64_t sizes[2], strides[2];

    Array at(void* data, DType dtype = kDTypeOf<Z>) const {
      return {static_cast<char*>(data), sizes, strides, 2, dtype};
    }
  };

  static Z conj(Z z) { return {z.real, -z.imag}; }

  void gather_spectrum(Z* partial, const char* from, int64_t step) const {
    parallel_for(height_, kGrain / columns_, [&](int64_t begin, int64_t end) {
      for (int64_t row = begin; row < end; ++row) {
        for (int64_t column = 0, k = row * width_; column < columns_; ++column, ++k) {
          partial[row * columns_ + column] = 2 * k <= length_
                                                 ? read<Z>(from + k * step)
                                                 : conj(read<Z>(from + (length_ - k) * step));
        }
      }
    });
    partial[0].imag = 0;
    if (length_ % 2 == 0) partial[length_ / 2 / width_ * columns_ + length_ / 2 % width_].imag = 0;
  }

  void spread_spectrum(char* to, int64_t step, int64_t outputs, const Z* partial) const {
    const int64_t lines = divide_up(outputs, height_);
    parallel_for(lines, kGrain / height_, [&](int64_t begin, int64_t end) {
      for (int64_t line = begin; line < end; ++line) {
        const Z *own = partial + line * rows_, *mirror = partial + (width_ - 1 - line) * rows_;
        const int64_t first = line * height_, count = std::min(height_, outputs - first);
        for (int64_t k = 0; k < count; ++k) {
          write(to + (first + k) * step, k < rows_ ? own[k] : conj(mirror[height_ - k]));
        }
      }
    });
    write(to + sizeof(T), T(0));
    if (length_ % 2 == 0) write(to + length_ / 2 * step + sizeof(T), T(0));
  }

  Kind kind_;
  int64_t length_, height_, width_;
  int64_t columns_, rows_;  // those of the width and of the height that are computed
  ShortTransform<T> down_, across_;
  std::shared_ptr<const SplitTwiddles<T>> twiddles_;
};

// Arrays: result and input, with the same leading dims and one precision. Their last dims are
//   n and n, both complex, where they may be the same view;
//   n or n / 2 + 1 complex, and n real;
//   or n real, and n / 2 + 1 complex.
// Scalars: inverse, which makes the exponent positive; a scale for the result.
RL_KERNEL(fft) {
  constexpr int64_t kShortestSplit = 256, kLongestUnsplit = 4096;
  const Array &result = launch.arrays[0], &input = launch.arrays[1];
  if (result.numel() == 0) return;
  const Kind kind = !is_complex(input.dtype)    ? Kind::kFromReal
                    : !is_complex(result.dtype) ? Kind::kToReal
                                                : Kind::kComplex;
  const int64_t length = (kind == Kind::kToReal ? result : input).size(-1);
  const int64_t rows = result.leading().numel();
  visit<float, double>(real_dtype(input.dtype), [&]<class T>() {
    const bool fills_lanes = 2 * rows > kLanes<Vec<T>>;
    if (length < kShortestSplit || (fills_lanes && length <= kLongestUnsplit)) {
      return ShortTransform<T>(kind, length, launch.flag(0), T(launch.real(1))).run(result, input);
    }
    const SplitTransform<T> split(kind, length, launch.flag(0), T(launch.real(1)));
    const StridedLoop loop({result.leading(), input.leading()});
    const bool threads_share_a_row = length >= 4 * kGrain && rows < 2 * thread_count();
    const int64_t grain = threads_share_a_row ? rows : kGrain / length;
    parallel_for(rows, grain, [&](int64_t begin, int64_t end) {
      loop.for_each(begin, end, [&](char* const* at) { split.run(result, at[0], input, at[1]); });
    });
  });
}

}  // namespace
}  // namespace rl::RL_ISA
