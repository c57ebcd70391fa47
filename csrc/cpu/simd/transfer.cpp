// Block copies, transpositions and casts.
#include <bit>

#include "cpu/tile.h"
#include "cpu/vec.h"

namespace rl::RL_ISA {
namespace {

// Shuffles are cheapest within 16 bytes, so a vector is put together from pieces of that size.
template <class T>
constexpr int kPiece = 16 / sizeof(T);

template <class T, int kPieces>
RL_INLINE Vec<T, kPieces * kPiece<T>> load_pieces(const char* from, [[maybe_unused]] int64_t gap) {
  using V = Vec<T, kPieces * kPiece<T>>;
  if constexpr (kPieces == 1) {
    return load<V>(from);
#if defined(__AVX2__)
  } else if constexpr (kPieces == 2) {
    return V(_mm256_set_m128i(load<__m128i>(from + gap), load<__m128i>(from)));
#endif
  }
}

// A piece from each of kPieces * kPiece rows becomes kPiece rows of the target. Interleaving the
// top half of the vectors with the bottom half, log2(kPiece) times, transposes each piece.
template <class T, int kPieces>
RL_INLINE void transpose_tile(char* to, int64_t to_pitch, const char* from, int64_t from_pitch) {
  constexpr int kSide = kPiece<T>, kRounds = std::countr_zero(unsigned(kSide));
  using V = Vec<T, kPieces * kSide>;
  constexpr auto kLow = [](int i) { return i / kSide * kSide + i % kSide / 2 + i % 2 * kLanes<V>; };
  constexpr auto kHigh = [](int i) {
    return i / kSide * kSide + (kSide + i % kSide) / 2 + i % 2 * kLanes<V>;
  };
  V rows[kSide], mixed[kSide];
#pragma GCC unroll 16
  for (int i = 0; i < kSide; ++i) {
    rows[i] = load_pieces<T, kPieces>(from + i * from_pitch, kSide * from_pitch);
  }
#pragma GCC unroll 4
  for (int round = 0; round < kRounds; ++round) {
#pragma GCC unroll 8
    for (int i = 0; i < kSide / 2; ++i) {
      mixed[2 * i] = pick_lanes<kLow>(rows[i], rows[i + kSide / 2]);
      mixed[2 * i + 1] = pick_lanes<kHigh>(rows[i], rows[i + kSide / 2]);
    }
#pragma GCC unroll 16
    for (int i = 0; i < kSide; ++i) rows[i] = mixed[i];
  }
#pragma GCC unroll 16
  for (int i = 0; i < kSide; ++i) store(to + i * to_pitch, rows[i]);
}

template <class T>
void copy_elements(Block to, Block from, int64_t columns, int64_t rows) {
  if (columns < rows && columns < 8) {
    return copy_elements<T>(transposed(to), transposed(from), rows, columns);
  }
  for (int64_t row = 0; row < rows; ++row) {
    char* target = to.data + row * to.pitch;
    const char* source = from.data + row * from.pitch;
#pragma GCC unroll 4
    for (int64_t i = 0; i < columns; ++i)
      write(target + i * to.step, read<T>(source + i * from.step));
  }
}

// `to` has contiguous rows and `from` contiguous columns. The last tiles overlap those before.
template <class T, int kPieces = std::min(kVectorBytes / 16, 2)>
void copy_transposed(Block to, Block from, int64_t columns, int64_t rows) {
  constexpr int64_t kRows = kPiece<T>, kColumns = kPieces * kRows;
  if constexpr (kPieces > 1) {
    if (columns < kColumns) return copy_transposed<T, 1>(to, from, columns, rows);
  }
  if (columns < kColumns || rows < kRows) return copy_elements<T>(to, from, columns, rows);
  for (int64_t next_column = 0; next_column < columns; next_column += kColumns) {
    const int64_t column = std::min(next_column, columns - kColumns);
    for (int64_t next_row = 0; next_row < rows; next_row += kRows) {
      const int64_t row = std::min(next_row, rows - kRows);
      transpose_tile<T, kPieces>(to.data + row * to.pitch + column * sizeof(T), to.pitch,
                                 from.data + row * sizeof(T) + column * from.step, from.step);
    }
  }
}

template <class T>
void fill_run(char* to, T value, int64_t count) {
  constexpr int kCount = kLanes<Vec<T>>;
  const auto repeated = splat<Vec<T>>(value);
  int64_t i = 0;
  for (; i + kCount <= count; i += kCount) store(to + i * sizeof(T), repeated);
  if (i < count) store_partial(to + i * sizeof(T), repeated, count - i);
}

// To a target just ahead of the source within a page, as in a shift by one element, the string
// instruction that the C library uses is several times slower than a loop on AMD's processors.
void move_bytes(char* to, const char* from, int64_t count) {
  using V = Vec<uint8_t>;
  const bool is_just_ahead = uintptr_t(to - from - 1) % 4096 < 31;
  if (is_just_ahead && (to > from || from - to >= count)) {
    for (; count >= int64_t(sizeof(V)); count -= sizeof(V)) {
      store(to + count - sizeof(V), load<V>(from + count - sizeof(V)));
    }
  }
  std::memmove(to, from, count);
}

template <class T>
void copy(Block to, Block from, int64_t columns, int64_t rows) {
  constexpr int64_t kSize = sizeof(T);
  using V = Vec<uint8_t>;
  if (const int64_t bytes = columns * kSize, last = bytes - sizeof(V);
      to.step == kSize && from.step == kSize && last >= 0 && bytes <= 256 &&
      rows > 1) {  // too short for a call
    for (; rows > 0; --rows, to.data += to.pitch, from.data += from.pitch) {
      for (int64_t at = 0; at < last; at += sizeof(V)) store(to.data + at, load<V>(from.data + at));
      store(to.data + last, load<V>(from.data + last));
    }
    return;
  }
  if (to.step == kSize && from.step == kSize && columns * kSize >= 32) {
    for (int64_t row = 0; row < rows; ++row) {
      move_bytes(to.data + row * to.pitch, from.data + row * from.pitch, columns * kSize);
    }
    return;
  }
  if constexpr (std::is_integral_v<T>) {
    if (to.step == kSize && from.step == 0 && columns >= 8) {
      for (int64_t row = 0; row < rows; ++row) {
        fill_run(to.data + row * to.pitch, read<T>(from.data + row * from.pitch), columns);
      }
      return;
    }
    if (to.step == kSize && from.pitch == kSize) return copy_transposed<T>(to, from, columns, rows);
    if (to.pitch == kSize && from.step == kSize) {
      return copy_transposed<T>(transposed(to), transposed(from), rows, columns);
    }
  }
  copy_elements<T>(to, from, columns, rows);
}

// Converts as many leading elements as the processor has instructions for.
template <class To, class From>
int64_t cast_in_hardware([[maybe_unused]] char* to, [[maybe_unused]] const char* from,
                         [[maybe_unused]] int64_t count) {
  int64_t i = 0;
#if defined(__F16C__)
  if constexpr (std::is_same_v<To, float> && std::is_same_v<From, Half>) {
    for (; i + 8 <= count; i += 8) store(to + 4 * i, _mm256_cvtph_ps(load<__m128i>(from + 2 * i)));
  } else if constexpr (std::is_same_v<To, Half> && std::is_same_v<From, float>) {
    for (; i + 8 <= count; i += 8) {
      store(to + 2 * i, _mm256_cvtps_ph(load<__m256>(from + 4 * i), _MM_FROUND_TO_NEAREST_INT));
    }
  }
#endif
  return i;
}

template <class To, class From>
void cast(char* __restrict to, const char* __restrict from, int64_t count) {
  for (int64_t i = cast_in_hardware<To, From>(to, from, count); i < count; ++i) {
    write(to + i * sizeof(To), convert<To>(read<From>(from + i * sizeof(From))));
  }
}

// Narrow floats convert to and from float alone, which keeps the table's code small.
template <class To, class Through, class From>
void cast_in_two_steps(char* to, const char* from, int64_t count) {
  constexpr int64_t kBatch = 256;
  char middle[kBatch * sizeof(Through)];
  for (int64_t i = 0; i < count; i += kBatch) {
    const int64_t batch = std::min(kBatch, count - i);
    cast_run(kDTypeOf<Through>, middle, kDTypeOf<From>, from + i * sizeof(From), batch);
    cast_run(kDTypeOf<To>, to + i * sizeof(To), kDTypeOf<Through>, middle, batch);
  }
}

template <int kSize>
void copy_run(char* to, const char* from, int64_t count) {
  move_bytes(to, from, count * kSize);
}

template <class T, class First, class Second>
constexpr bool kIsEither = std::is_same_v<T, First> || std::is_same_v<T, Second>;

template <class To, class From>
constexpr TransferLoops::Cast choose_cast() {
  constexpr bool kOfHalves = kIsEither<Complex<Half>, To, From>;
  if constexpr (std::is_same_v<To, From>) {
    return copy_run<sizeof(To)>;
  } else if constexpr (kOfHalves && !kIsEither<Complex<float>, To, From>) {
    return cast_in_two_steps<To, Complex<float>, From>;
  } else if constexpr ((kIsNarrowFloat<To> || kIsNarrowFloat<From>) &&
                       !kIsEither<float, To, From> && !kOfHalves) {
    return cast_in_two_steps<To, float, From>;
  } else if constexpr (std::is_integral_v<From> && std::is_signed_v<To> && std::is_integral_v<To>) {
    return cast<std::make_unsigned_t<To>, From>;  // the same bits
  } else {
    return cast<To, From>;
  }
}

template <class To>
constexpr void fill_casts_to(TransferLoops& loops) {
#define RL_CAST_FROM(enumerator, type, ...) \
  loops.cast[int(kDTypeOf<To>)][int(DType::enumerator)] = choose_cast<To, type>();
  RL_DTYPES(RL_CAST_FROM)
}

constexpr TransferLoops kLoops = [] {
  TransferLoops loops{
      {copy<uint8_t>, copy<uint16_t>, copy<uint32_t>, copy<uint64_t>, copy<Complex<double>>}, {}};
#define RL_CASTS_TO(enumerator, type, ...) fill_casts_to<type>(loops);
  RL_DTYPES(RL_CASTS_TO)
  return loops;
}();

const Registration registration("transfer", Isa::RL_ISA, &kLoops);

}  // namespace
}  // namespace rl::RL_ISA
