// Matrix products whose rows and terms each span several dims. With a view of an image's windows as
// the left factor that is a convolution, and the windows are read where they lie.
#include "base/allocator.h"
#include "cpu/simd/microkernel.h"
#include "cpu/simd/walks.h"

namespace rl::RL_ISA {
namespace {

constexpr int64_t kDepth = 256;          // terms in a block
constexpr int64_t kWidthBytes = 512;     // of a packed block of the right factor
constexpr int64_t kTaskRows = 384;       // that share one packing, at most
constexpr int64_t kFewestRows = 48;      // and at least
constexpr int64_t kTaskWork = 1 << 18;   // multiply-adds that repay a task
constexpr int64_t kSegmentDepth = 1024;  // the least that a long sum is cut into
constexpr int64_t kPartialSums = 1 << 19, kMaxSegments = 32;

// A tile whose left factors are found by adding an offset from each of two lists.
template <class T, int kVectors>
void listed_tile(const BlockProduct& product, char* c, Block addend, const int64_t* rows,
                 const int64_t* terms, const char* b) {
  std::array<const char*, kTileRows> starts;
  unrolled<kTileRows>([&](int i) { starts[i] = product.a.data + rows[i]; });
  const auto factor = [&](int i, int64_t k) { return starts[i] + terms[k]; };
  add_outer_products<T, kTileRows, kVectors>(product, c, addend, factor, b,
                                             kPanelColumns<T> * sizeof(T), 0);
}

template <class T>
class Contraction {
 public:
  explicit Contraction(std::span<const Array> arrays)
      : result_(arrays[0]),
        left_(arrays[1]),
        right_(arrays[2]),
        bias_(arrays.size() > 3 ? &arrays[3] : nullptr),
        result_rows_(walk_of(result_, 1, result_.ndim - 2)),
        left_rows_(walk_of(left_, 1, result_.ndim - 2)),
        left_terms_(walk_of(left_, result_.ndim - 1, right_.ndim - 2)),
        right_terms_(walk_of(right_, 1, right_.ndim - 2)) {}

  // How the sums are cut follows from the shapes alone, so the threads change no result.
  void run() const {
    const int64_t groups = result_.size(0), m = left_rows_.numel, n = result_.size(-1);
    const int64_t k = left_terms_.numel;
    const int64_t most =
        std::min({k / kSegmentDepth, kPartialSums / result_.numel(), kMaxSegments});
    const int64_t segment = round_up(divide_up(k, std::max<int64_t>(most, 1)), kDepth);
    const int64_t segments = divide_up(k, segment);

    const int64_t wanted = std::min(divide_up(4 * thread_count(), groups * segments),
                                    m * n / segments * k / kTaskWork);
    int64_t down = divide_up(m, kTaskRows), across = divide_up(n * kSize, kWidthBytes);
    while (down * across < wanted && n / across > kPanel) ++across;
    while (down * across < wanted && m / down > 2 * kFewestRows) ++down;
    const int64_t rows = round_up(divide_up(m, down), kTileRows);
    const int64_t columns = round_up(divide_up(n, across), kPanel);
    down = divide_up(m, rows), across = divide_up(n, columns);

    const int64_t parts = groups * down * across, area = rows * columns;
    const auto part_at = [&](int64_t index) {
      const int64_t row = index / across % down * rows, column = index % across * columns;
      return Part{index / across / down,         row,
                  std::min(rows, m - row),       column,
                  std::min(columns, n - column), columns * kSize};
    };
    if (segments == 1) {
      return parallel_for(parts, kTaskWork / (area * k), [&](int64_t begin, int64_t end) {
        const Scratch<T> sums(area);
        for (int64_t index = begin; index < end; ++index) {
          add_terms(part_at(index), sums.data(), 0, k);
          store_sums(part_at(index), sums.data());
        }
      });
    }
    const Scratch<T> partials(parts * segments * area);
    parallel_tasks(parts * segments, [&](int64_t task) {
      const int64_t first = task % segments * segment;
      add_terms(part_at(task / segments), &partials[task * area], first,
                std::min(first + segment, k));
    });
    parallel_tasks(parts, [&](int64_t index) {
      T* sums = &partials[index * segments * area];
      for (T* other = sums + area; other < sums + segments * area; other += area) {
        for (int64_t i = 0; i < area; i += kLanes<V>)
          store(sums + i, load<V>(sums + i) + load<V>(other + i));
      }
      store_sums(part_at(index), sums);
    });
  }

 private:
  using V = Vec<T>;
  static constexpr int64_t kSize = sizeof(T), kPanel = kPanelColumns<T>;

  // A block of the result. Its sums are dense, and padded to whole tiles.
  struct Part {
    int64_t group, row, rows, column, columns, pitch;
  };

  static char* corner(const Array& array, const Part& part, int64_t column) {
    return array.data + part.group * array.byte_stride(0) + column * array.byte_stride(-1);
  }

  void pack(char* panels, const Part& part, int64_t first, int64_t depth) const {
    if (part.columns % kPanel) {
      std::memset(panels + part.columns / kPanel * kPanel * depth * kSize, 0,
                  kPanel * depth * kSize);
    }
    const auto pack_run = [&](int64_t term, int64_t offset, int64_t step, int64_t count) {
      for (int64_t column = 0; column < part.columns; column += kPanel) {
        const Block to{panels + (column * depth + term * kPanel) * kSize, kSize, kPanel * kSize};
        const Block from{corner(right_, part, part.column + column) + offset,
                         right_.byte_stride(-1), step};
        copy_block(kSize, to, from, std::min(kPanel, part.columns - column), count);
      }
    };
    for_runs_of(right_terms_, first, depth, pack_run);
  }

  void add_terms(const Part& part, T* space, int64_t begin, int64_t end) const {
    static constexpr auto kTiles = []<int... kIndex>(std::integer_sequence<int, kIndex...>) {
      return std::array{&listed_tile<T, kIndex + 1>...};
    }(std::make_integer_sequence<int, kTileVectors<T>>{});
    const int64_t padded_rows = round_up(part.rows, kTileRows);
    int64_t rows[kTaskRows], terms[kDepth];
    list_offsets(rows, left_rows_, part.row, part.rows);
    std::fill(rows + part.rows, rows + padded_rows, rows[0]);
    const Scratch<char> panels(std::min(kDepth, end - begin) * part.pitch);
    char* sums = reinterpret_cast<char*>(space);
    BlockProduct product{
        {sums, kSize, part.pitch}, {corner(left_, part, 0), 0, 0}, {}, 0, 0, 0, false};
    char bias[kWidthBytes] = {};
    Block addend{bias, kSize, 0};
    if (bias_ && begin == 0) {
      copy_block(kSize, addend, {corner(*bias_, part, part.column), bias_->byte_stride(-1), 0},
                 part.columns, 1);
    }
    for (int64_t first = begin; first < end; first += kDepth, addend = product.c) {
      Watch::poll();
      product.depth = std::min(kDepth, end - first);
      list_offsets(terms, left_terms_, first, product.depth);
      pack(panels.data(), part, first, product.depth);
      for (int64_t row = 0; row < part.rows; row += kTileRows) {
        for (int64_t column = 0; column < part.columns; column += kPanel) {
          const int64_t vectors = divide_up(std::min(kPanel, part.columns - column), kLanes<V>);
          kTiles[vectors - 1](product, block_at(product.c, row, column).data,
                              block_at(addend, row, column), rows + row, terms,
                              &panels[column * product.depth * kSize]);
        }
      }
    }
  }

  void store_sums(const Part& part, T* space) const {
    const Block sums{reinterpret_cast<char*>(space), kSize, part.pitch};
    const auto store_run = [&](int64_t row, int64_t offset, int64_t step, int64_t count) {
      const Block to{corner(result_, part, part.column) + offset, result_.byte_stride(-1), step};
      const Block from = block_at(sums, row, 0);
      if (to.step == kSize) return copy_block(kSize, to, from, part.columns, count);
      copy_block(kSize, transposed(to), transposed(from), count, part.columns);
    };
    for_runs_of(result_rows_, part.row, part.rows, store_run);
  }

  const Array &result_, &left_, &right_, *bias_;
  const StridedLoop result_rows_, left_rows_, left_terms_, right_terms_;
};

// Arrays, all float32 or all float64, and none empty: the result (groups, rows..., columns), left
// (groups, rows..., terms...), right (groups, terms..., columns), and perhaps a bias (groups,
// columns).
RL_KERNEL(contract) {
  visit<float, double>(launch.arrays[0].dtype,
                       [&]<class T>() { Contraction<T>(launch.arrays).run(); });
}

}  // namespace
}  // namespace rl::RL_ISA
