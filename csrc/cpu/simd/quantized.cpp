// Products with weights of 8 or 4 bits, as rushlight/ao/_blocks.py lays them out.
//
// The rows are first quantized to 8 bits. Each block of 32 terms has a scale on both sides, and is
// summed exactly in integers. A lane is a column, and takes four terms at a step.
#include <array>
#include <cmath>

#include "base/allocator.h"
#include "cpu/simd/dots.h"

namespace rl::RL_ISA {
namespace {

constexpr int64_t kBlock = 32, kPanel = 16, kStepBytes = 4 * kPanel;
constexpr int64_t kBandRows = 96;       // that meet a panel while it is in L1
constexpr int64_t kTaskWork = 1 << 20;  // multiply-adds that repay a task
constexpr int64_t kAhead = 2048;        // bytes of weights that are fetched early
constexpr int kMostRows = 4;

using Floats = Vec<float>;
using Ints = Vec<int32_t>;
using Shorts = Vec<int16_t>;
constexpr int kVectors = kPanel / kLanes<Ints>;

struct RowBlock {
  int8_t codes[kBlock];
  float scale;
  int32_t start;  // of a sum: it cancels the offset that unsigned weights carry
};

// The scale brings each value within 127, and the sum of each pair of neighbours too. Two products
// with bytes then fit 16 bits, which saves a third of the work where there is no VNNI. Halves are
// compared, since those sums could overflow. A value that is not finite makes the scale NaN.
RowBlock quantized(const char* values, int64_t count, int32_t offset) {
  constexpr int kParts = kBlock / kLanes<Floats>;
  constexpr float kRounder = 0x1.8p23f;  // beside it, the low bits of a sum hold an integer
  const auto larger = [](Ints a, Ints b) { return a > b ? a : b; };
  Floats halves[kParts];
  Ints peaks{}, totals{};
  unrolled<kParts>([&](int i) {
    const int64_t left = count - i * kLanes<Floats>;
    halves[i] = left > 0 ? load_some<Floats>(values + i * sizeof(Floats), left) * 0.5f : Floats{};
    const Floats pairs = halves[i] + pick_lanes<[](int k) { return k ^ 1; }>(halves[i], halves[i]);
    peaks = larger(peaks, larger(Ints(halves[i]) & INT32_MAX, Ints(pairs) & INT32_MAX));
  });
  const float peak = std::bit_cast<float>(fold_lanes(peaks, larger));
  RowBlock block{{}, std::isfinite(peak) ? peak / 63.5f : NAN, 0};
  if (!(block.scale > 0)) return block;
  unrolled<kParts>([&](int i) {
    const Ints codes = Ints(halves[i] / peak * 127.f + kRounder) - std::bit_cast<int32_t>(kRounder);
    totals += codes;
    store(block.codes + i * kLanes<Ints>, cast_lanes<int8_t>(cast_lanes<int16_t>(codes)));
  });
  block.start = -offset * sum_lanes(totals);
  return block;
}

// Neighbouring products of 16 bits, added.
RL_INLINE Ints paired_products(Shorts a, Shorts b) {
#if defined(__AVX512F__)
  return Ints(_mm512_madd_epi16(__m512i(a), __m512i(b)));
#elif defined(__AVX2__)
  return Ints(_mm256_madd_epi16(__m256i(a), __m256i(b)));
#elif defined(__x86_64__)
  return Ints(_mm_madd_epi16(__m128i(a), __m128i(b)));
#else
  const auto low = [](Shorts x) { return Ints(Vec<uint32_t>(x) << 16) >> 16; };
  return low(a) * low(b) + (Ints(a) >> 16) * (Ints(b) >> 16);
#endif
}

// The ways to add four products of bytes to each lane. With kIsUnsigned the weights are, and so
// carry an offset. start() and finish() begin and end a block.

struct Widening {
  static constexpr bool kIsUnsigned = true;
  RL_INLINE static Ints add(Ints sums, Ints weights, Ints codes) {
    using Bits = Vec<uint16_t>;
    return sums + paired_products(Shorts(weights) & 255, Shorts(Bits(codes) << 8) >> 8) +
           paired_products(Shorts(Bits(weights) >> 8), Shorts(codes) >> 8);
  }
  RL_INLINE static Ints start(Ints sums) { return sums; }
  RL_INLINE static Ints finish(Ints sums) { return sums; }
};

#if defined(__AVX2__) || (defined(__aarch64__) && defined(__linux__))
#define RL_BYTE_DOTS
struct OneInstruction : Widening {
#if defined(__aarch64__)
  static constexpr bool kIsUnsigned = false;
#endif
  RL_INLINE static Ints add(Ints sums, Ints weights, Ints codes) {
#if defined(__AVX512F__)
    asm("vpdpbusd %2, %1, %0" : "+v"(sums) : "v"(weights), "v"(codes));
#elif defined(__AVX2__)
    asm("%{vex%} vpdpbusd %2, %1, %0" : "+x"(sums) : "x"(weights), "x"(codes));
#else
    asm(".arch armv8.2-a+dotprod+bf16\nsdot %0.4s, %1.16b, %2.16b"
        : "+w"(sums)
        : "w"(weights), "w"(codes));
#endif
    return sums;
  }
};
#endif

#if defined(__AVX2__)
RL_INLINE Shorts paired_byte_products(Ints unsigned_bytes, Ints signed_bytes) {
#if defined(__AVX512F__)
  return Shorts(_mm512_maddubs_epi16(__m512i(unsigned_bytes), __m512i(signed_bytes)));
#else
  return Shorts(_mm256_maddubs_epi16(__m256i(unsigned_bytes), __m256i(signed_bytes)));
#endif
}

// Weights of 4 bits are small enough for a whole block to be summed in 16.
struct InShorts {
  static constexpr bool kIsUnsigned = true;
  RL_INLINE static Ints add(Ints sums, Ints weights, Ints codes) {
    return Ints(Shorts(sums) + paired_byte_products(weights, codes));
  }
  RL_INLINE static Ints start(Ints sums) { return sums & 0xffff; }
  RL_INLINE static Ints finish(Ints sums) { return paired_products(Shorts(sums), Shorts{} + 1); }
};

struct InPairs : Widening {
  RL_INLINE static Ints add(Ints sums, Ints weights, Ints codes) {
    return sums + paired_products(paired_byte_products(weights, codes), Shorts{} + 1);
  }
};
#else
using InShorts = Widening;
using InPairs = Widening;
#endif

// One panel's weights, and a tile of rows.
struct Tile {
  const RowBlock* rows;  // block by block, each with kMostRows rows
  int64_t blocks;
  const char *codes, *scales;
};

template <class Products, int kBits>
constexpr int kOffset = kBits == 4              ? 8
                        : Products::kIsUnsigned ? 128
                                                : 0;

// Weights of 8 bits are signed. Those of 4 are 8 too large; a byte's high half is 16 terms on.
template <class Products, int kBits, int kRows>
void multiply_panel(const Tile& tile, Floats (&results)[kMostRows][kVectors]) {
  constexpr int32_t kFlips = kOffset<Products, 8> ? 0x80808080 : 0;
  Floats totals[kRows][kVectors] = {};
  const RowBlock* rows = tile.rows;
  const char *codes = tile.codes, *scales = tile.scales;
  for (int64_t block = 0; block < tile.blocks; ++block, rows += kMostRows) {
    Ints sums[kRows][kVectors];
    unrolled<kRows>([&](int i) {
      unrolled<kVectors>([&](int j) { sums[i][j] = Products::start(splat<Ints>(rows[i].start)); });
    });
    const auto add = [&](int step, const auto& weights_of) {
      Ints weights[kVectors];
      unrolled<kVectors>(
          [&](int j) { weights[j] = weights_of(load<Ints>(codes + j * sizeof(Ints))); });
      unrolled<kRows>([&](int i) {
        const Ints four = splat<Ints>(read<int32_t>(rows[i].codes + 4 * step));
        unrolled<kVectors>(
            [&](int j) { sums[i][j] = Products::add(sums[i][j], weights[j], four); });
      });
    };
    // Unrolled, the sums would be reordered into more than the registers hold.
#pragma GCC unroll 1
    for (int step = 0; step < kBits; ++step, codes += kStepBytes) {
      __builtin_prefetch(codes + kAhead);
      if constexpr (kBits == 8) {
        add(step, [](Ints bytes) { return bytes ^ kFlips; });
      } else {
        add(step, [](Ints bytes) { return bytes & 0x0f0f0f0f; });
        add(step + 4, [](Ints bytes) { return bytes >> 4 & 0x0f0f0f0f; });
      }
    }
    unrolled<kVectors>([&](int j) {
      const Floats scale = load_widened<float, BFloat16>(scales + j * sizeof(Floats) / 2);
      unrolled<kRows>([&](int i) {
        const Floats sum = cast_lanes<float>(Products::finish(sums[i][j]));
        totals[i][j] = multiply_add(sum * rows[i].scale, scale, totals[i][j]);
      });
    });
    scales += kPanel * sizeof(BFloat16);
  }
  unrolled<kRows>([&](int i) { unrolled<kVectors>([&](int j) { results[i][j] = totals[i][j]; }); });
}

struct PanelProducts {
  int32_t offset;
  std::array<void (*)(const Tile&, Floats (&)[kMostRows][kVectors]), kMostRows> by_rows;
};

template <class Products, int kBits>
constexpr PanelProducts kByRows = []<int... kIndex>(std::integer_sequence<int, kIndex...>) {
  return PanelProducts{kOffset<Products, kBits>, {&multiply_panel<Products, kBits, kIndex + 1>...}};
}(std::make_integer_sequence<int, kMostRows>{});

const PanelProducts& products_for(bool has_bytes) {
#ifdef RL_BYTE_DOTS
  if (has_byte_dots(kVectorBytes)) {
    return has_bytes ? kByRows<OneInstruction, 8> : kByRows<OneInstruction, 4>;
  }
#endif
  return has_bytes ? kByRows<InPairs, 8> : kByRows<InShorts, 4>;
}

class QuantizedProduct {
 public:
  explicit QuantizedProduct(std::span<const Array> arrays)
      : result_(arrays[0]),
        input_(arrays[1]),
        codes_(arrays[2]),
        scales_(arrays[3]),
        factors_(arrays[4]),
        bias_(arrays[5]),
        rows_(input_.size(0)),
        panels_(codes_.size(0)),
        blocks_(codes_.size(1)),
        products_(products_for(codes_.size(2) == 8)),
        quantized_(round_up(rows_, kMostRows) * blocks_) {}

  void run() const {
    parallel_for(rows_, kGrain / (blocks_ * kBlock), [&](int64_t begin, int64_t end) {
      for (int64_t row = begin; row < end; ++row) quantize(row);
    });
    // One row spends on memory what many would on arithmetic.
    const int64_t band_rows = std::clamp<int64_t>(rows_, 16, kBandRows);
    const int64_t bands = divide_up(rows_, kBandRows), threads = thread_count();
    const int64_t repaid = band_rows * panels_ * kPanel * blocks_ * kBlock / kTaskWork;
    const int64_t across = std::clamp<int64_t>(round_up(repaid, threads), 1, 4 * threads);
    parallel_tasks(bands * across, [&](int64_t task) {
      const int64_t first = task / across * kBandRows, part = task % across;
      for (int64_t panel = panels_ * part / across; panel < panels_ * (part + 1) / across;
           ++panel) {
        for (int64_t row = first; row < std::min(first + kBandRows, rows_); row += kMostRows) {
          multiply(row, panel);
        }
      }
    });
  }

 private:
  RowBlock* blocks_of(int64_t row) const {
    return &quantized_[row / kMostRows * kMostRows * blocks_ + row % kMostRows];
  }

  void quantize(int64_t row) const {
    const char* values = input_.data + row * input_.byte_stride(0);
    for (int64_t block = 0; block < blocks_; ++block) {
      blocks_of(row)[block * kMostRows] =
          quantized(values + block * kBlock * sizeof(float), input_.size(1) - block * kBlock,
                    products_.offset);
    }
  }

  void multiply(int64_t row, int64_t panel) const {
    const int64_t count = std::min<int64_t>(kMostRows, rows_ - row);
    Floats sums[kMostRows][kVectors];
    products_.by_rows[count - 1](
        {blocks_of(row), blocks_, codes_.data + panel * codes_.byte_stride(0),
         scales_.data + panel * scales_.byte_stride(0)},
        sums);
    for (int j = 0; j < kVectors; ++j) {
      const int64_t column = panel * kPanel + j * kLanes<Floats>, left = result_.size(1) - column;
      if (left <= 0) break;
      const int64_t at = column * sizeof(float);
      const Floats factor = load_some<Floats>(factors_.data + at, left);
      const Floats bias = load_some<Floats>(bias_.data + at, left);
      for (int64_t i = 0; i < count; ++i) {
        char* target = result_.data + (row + i) * result_.byte_stride(0) + at;
        store_some(target, multiply_add(sums[i][j], factor, bias), left);
      }
    }
  }

  const Array &result_, &input_, &codes_, &scales_, &factors_, &bias_;
  const int64_t rows_, panels_, blocks_;
  const PanelProducts& products_;
  const Buffer<RowBlock> quantized_;
};

// Arrays, none empty: the result (rows, columns) and the input (rows, terms), of float32 with
// contiguous rows; and, contiguous, the codes (panels, blocks, 8 or 4, 16, 4), their bfloat16
// scales (panels, blocks, 16), and a float32 factor and bias for each column.
RL_KERNEL(quantized_product) { QuantizedProduct(launch.arrays).run(); }

}  // namespace
}  // namespace rl::RL_ISA
