// Brings blocks of any dtype and strides into the form that the microkernel reads, and back.
#pragma once

#include <bit>

#include "base/allocator.h"
#include "cpu/simd/dots.h"

namespace rl::RL_ISA {

// Packs each row of a complex `b` followed by i times that row. The product of the real matrices,
// with the parts of `a` and `c` side by side, is then the complex product.
template <class T>
void pack_complex_panel(char* to, Block from, int64_t columns, int64_t rows) {
  constexpr int64_t kSize = sizeof(Complex<T>);
  for (int64_t row = 0; row < rows; ++row, to += 2 * columns * kSize) {
    for (int64_t column = 0; column < columns; ++column) {
      const auto z = read<Complex<T>>(block_at(from, row, column).data);
      write(to + column * kSize, z);
      write(to + (columns + column) * kSize, Complex<T>(-z.imag, z.real));
    }
  }
}

// All that depends on the element type, so that the rest is compiled once.
struct Arithmetic {
  void (*multiply)(const BlockProduct&, bool packed);
  DotBlock dot, dot_stored;  // for columns as they are computed, and as they are stored
  void (*pack_complex)(char* to, Block from, int64_t columns, int64_t rows);
  const void* one;
  int64_t panel_columns;
  int64_t parts;  // real numbers per element
};

template <class T>
inline constexpr T kOne = 1;

template <class T>
constexpr Arithmetic arithmetic_of() {
  if constexpr (kIsNarrowFloat<T>) {
    Arithmetic wide = arithmetic_of<float>();
    wide.dot_stored = dot_block<WidenedStep<float, T>>;
    return wide;
  } else if constexpr (kIsComplex<T>) {
    using Part = decltype(T::real);
    return {multiply_block<Part>,    nullptr, nullptr, pack_complex_panel<Part>, &kOne<Part>,
            kPanelColumns<Part> / 2, 2};
  } else if constexpr (std::is_integral_v<T> && std::is_signed_v<T>) {
    return arithmetic_of<std::make_unsigned_t<T>>();  // the same bits, and it wraps
  } else {
    constexpr DotBlock kDot = dot_block<WidenedStep<T, T>>;
    return {multiply_block<T>, kDot, kDot, nullptr, &kOne<T>, kPanelColumns<T>, 1};
  }
}

inline const Arithmetic& arithmetic_for(DType dtype) {
  const Arithmetic* arithmetic = nullptr;
  visit<float, double, Half, BFloat16, int64_t, int32_t, int16_t, int8_t, uint64_t, uint32_t,
        uint16_t, uint8_t, Complex<float>, Complex<double>>(dtype, [&]<class T>() {
    static constexpr Arithmetic kArithmetic = arithmetic_of<T>();
    arithmetic = &kArithmetic;
  });
  return *arithmetic;
}

class Packer {
 public:
  explicit Packer(DType dtype)
      : arithmetic_(arithmetic_for(dtype)),
        conversion_{dtype, dtype, compute_dtype(dtype)},
        stored_size_(itemsize(dtype)),
        size_(itemsize(conversion_.computed)) {}

  DType dtype() const { return conversion_.stored; }
  int64_t stored_size() const { return stored_size_; }
  DotBlock dot_stored() const { return arithmetic_.dot_stored; }
  bool converts() const { return size_ != stored_size_; }
  bool is_complex() const { return arithmetic_.parts == 2; }
  Block dense(char* data, int64_t columns) const { return {data, size_, columns * size_}; }

  // Makes a dense copy in the computed type. A row must fit kTileBytes.
  Block gather(char* to, Block from, int64_t columns, int64_t rows) const {
    in_pieces(dense(to, columns), from, columns, rows,
              [&](auto... piece) { conversion_.load(piece...); });
    return dense(to, columns);
  }

  // The reverse.
  void scatter(Block to, Block from, int64_t columns, int64_t rows) const {
    in_pieces(from, to, columns, rows, [&](char* data, Block target, auto... shape) {
      conversion_.store(target, data, shape...);
    });
  }

  // Lays out the right operand in the panels that multiply_block() reads.
  void pack(char* to, Block from, int64_t columns, int64_t rows) const {
    const int64_t panel = arithmetic_.panel_columns, panel_bytes = panel * size_;
    int64_t column = 0;
    if (from.step == size_ && !converts() && !is_complex()) {
      // Row by row, which reads memory in order.
      const int64_t panels = columns / panel;
      for (int64_t row = 0; row < rows; ++row) {
        const char* source = block_at(from, row, 0).data;
        for (int64_t index = 0; index < panels; ++index, source += panel_bytes) {
          char* target = to + (index * rows + row) * panel_bytes;
          for (int64_t offset = 0; offset < panel_bytes; offset += kVectorBytes) {
            store(target + offset, load<Vec<uint8_t>>(source + offset));
          }
        }
      }
      column = panels * panel;
    }
    for (; column < columns; column += panel) {
      char* target = to + column * rows * size_ * arithmetic_.parts;
      const int64_t width = std::min(panel, columns - column);
      if (is_complex()) {
        arithmetic_.pack_complex(target, block_at(from, 0, column), width, rows);
      } else {
        gather(target, block_at(from, 0, column), width, rows);
      }
    }
  }

 protected:
  const Arithmetic& arithmetic_;
  const Conversion conversion_;
  const int64_t stored_size_, size_;  // bytes per element in memory, and as computed

 private:
  // Calls move(dense_data, strided_block, columns, rows) for pieces that a Conversion can take.
  template <class Move>
  void in_pieces(Block packed, Block strided, int64_t columns, int64_t rows, Move move) const {
    const int64_t piece = rows * packed.pitch <= kTileBytes
                              ? rows
                              : std::bit_floor(uint64_t(kTileBytes / packed.pitch));
    for (int64_t row = 0; row < rows; row += piece) {
      move(block_at(packed, row, 0).data, block_at(strided, row, 0), columns,
           std::min(piece, rows - row));
    }
  }
};

}  // namespace rl::RL_ISA
