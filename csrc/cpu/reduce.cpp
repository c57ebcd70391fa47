// Divides a reduction among threads, and combines its parts in a tree.
#include "cpu/reduce.h"

#include "base/allocator.h"
#include "cpu/math.h"
#include "cpu/tile.h"

namespace rl {
namespace {

constexpr int kMaxInputs = 4;
// The most elements that one vector of totals, or one total in a row of them, takes in sequence.
// Longer ranges are halved, so that rounding error grows with the logarithm of the length.
constexpr int64_t kLeafAlong = 32768, kLeafAcross = 64;
// Few results are too few tasks, so the reduced range is split as well, in a way that depends
// only on the shape.
constexpr int64_t kEnoughTasks = 16, kMostSplits = 64;
constexpr int64_t kTaskElements = 2 * kGrain;

// A launch with the scalars (divisor, degree, takes_root) asks for a moment: each total over the
// divisor, or the square root of that. Scaling every input by s must scale a total by s^degree. A
// total that left its type's range is then found again, from inputs scaled by a power of two.
struct Moment {
  double divisor;
  int degree;
  bool takes_root;

  template <class V>
  V of(V total) const {
    const V share = divisor == 1 ? total : total / baseline::splat<V>(divisor);
    return takes_root ? baseline::sqrt(share) : share;
  }
};

// Works on groups of neighbouring results. Vectors run along the reduced dim, or across the
// group, whichever is nearer to contiguous.
class Reducer {
 public:
  Reducer(const ReductionPlan& plan, std::span<const Array> arrays, uint64_t reduced_dims,
          const Moment* moment)
      : loop_(*plan.loop),
        moment_(moment),
        computed_(plan.computed),
        inputs_(int(arrays.size()) - 1),
        size_(itemsize(plan.computed)),
        kept_(arrays, StridedLoop::kMemoryOrder, ~reduced_dims),
        reduced_(arrays.first(inputs_), StridedLoop::kMemoryOrder, reduced_dims) {
    int widest = size_;
    for (int k = 0; k <= inputs_; ++k) {
      const Array& array = arrays[k];
      conversions_[k] = {array.dtype, k < inputs_ ? plan.common : plan.computed, plan.computed};
      widest = std::max(widest, conversions_[k].widest());
    }
    area_ = kTileBytes / widest;
    const int64_t run = reduced_.sizes[0], neighbours = kept_.sizes[0];
    // An input that is expanded along either has no preference, unless none has.
    int judge = 0;
    while (judge < inputs_ && !(reduced_.strides[0][judge] && kept_.strides[0][judge])) ++judge;
    judge %= inputs_;
    along_ = std::abs(reduced_.strides[0][judge]) <= std::abs(kept_.strides[0][judge]);
    if (along_ ? run < Tiling::kShortRow : neighbours < Tiling::kShortRow)
      along_ = run >= neighbours;
    const bool is_direct = along_ || kept_.strides[0][judge] == size_;
    const int64_t wanted = along_ ? kTaskElements / std::max<int64_t>(reduced_.numel, 1) : area_;
    group_ = std::max<int64_t>(1, std::min({neighbours, wanted, is_direct ? area_ : area_ / 16}));
  }

  void run() const {
    if (kept_.numel == 0) return;
    const int64_t length = reduced_.numel, per_row = divide_up(kept_.sizes[0], group_);
    const int64_t groups = kept_.numel / kept_.sizes[0] * per_row;
    int64_t splits = 1;
    if (groups < kEnoughTasks) {
      const int64_t most = std::min(length * group_ / kTaskElements, length / kLeafAcross);
      splits = std::clamp<int64_t>(most, 1, along_ ? kMostSplits : kEnoughTasks / groups);
    }
    if (splits == 1) {
      const int64_t grain = kTaskElements / std::max<int64_t>(length * group_, 1);
      return parallel_for(groups, grain, [&](int64_t begin, int64_t end) {
        char* totals = tile_buffer(kMaxInputs);
        for (int64_t index = begin; index < end; ++index) {
          const Group group = locate(index, per_row);
          reduce_range(group, 0, length, totals);
          store(group, totals);
        }
      });
    }
    const int64_t pitch = round_up(group_ * size_, 64);  // so that tasks share no cache line
    const Scratch<char> partials(groups * splits * pitch);
    parallel_tasks(groups * splits, [&](int64_t task) {
      const int64_t split = task / groups, index = task % groups;
      const auto boundary = [&](int64_t i) {
        return i == splits ? length : length / splits / 64 * 64 * i;
      };
      reduce_range(locate(index, per_row), boundary(split), boundary(split + 1),
                   &partials[(index * splits + split) * pitch]);
    });
    for (int64_t index = 0; index < groups; ++index) {
      const Group group = locate(index, per_row);
      char* totals = &partials[index * splits * pitch];
      for (int64_t gap = 1; gap < splits; gap *= 2) {
        for (int64_t i = 0; i + gap < splits; i += 2 * gap) {
          loop_.merge(totals + i * pitch, totals + (i + gap) * pitch, group.count);
        }
      }
      store(group, totals);
    }
  }

 private:
  struct Group {
    char* pointers[kMaxInputs + 1];
    int64_t count;
  };

  Group locate(int64_t index, int64_t per_row) const {
    Group group;
    const int64_t first = index % per_row * group_;
    kept_.locate(kept_.base, index / per_row, 1, group.pointers);
    kept_.advance(0, first, group.pointers);
    group.count = std::min(group_, kept_.sizes[0] - first);
    return group;
  }

  void store(const Group& group, char* totals) const {
    if (moment_) {
      visit<float, double>(real_dtype(computed_),
                           [&]<class T>() { finish(group, reinterpret_cast<T*>(totals)); });
    }
    const Block results{group.pointers[inputs_], kept_.strides[0][inputs_], 0};
    conversions_[inputs_].store(results, totals, group.count, 1);
  }

  // Below this, the squares that underflowed may have mattered to a root.
  template <class T>
  T least_trusted() const {
    using Limits = std::numeric_limits<T>;
    return moment_->takes_root ? Limits::min() * T(reduced_.numel) : Limits::lowest();
  }

  // Totals become moments. A complex total is two of T.
  template <class T>
  void finish(const Group& group, T* totals) const {
    using namespace baseline;
    using V = Vec<T>;
    const T least = least_trusted<T>(), most = std::numeric_limits<T>::max();
    const int64_t parts = size_ / sizeof(T);
    for (int64_t i = 0; i < group.count;) {
      if (parts == 1 && i + kLanes<V> <= group.count) {
        const V some = load<V>(totals + i);
        if (!any(!((some >= least) & (some <= most)))) {
          baseline::store(totals + i, moment_->of(some));
          i += kLanes<V>;
          continue;
        }
      }
      T* total = totals + i * parts;
      if (total[0] >= least && total[0] <= most && std::isfinite(total[parts - 1])) {
        for (int64_t part = 0; part < parts; ++part) total[part] = moment_->of(total[part]);
        ++i;
        continue;
      }
      // Results that lie side by side in memory are best read together.
      Group doubtful = group;
      kept_.advance(0, i, doubtful.pointers);
      doubtful.count = along_ ? 1 : group.count - i;
      finish_again(doubtful, total);
      i += doubtful.count;
    }
  }

  template <class T>
  [[gnu::noinline]] void finish_again(const Group& group, T* totals) const {
    // Enough to bring the largest and the smallest squares into range, and any number of them.
    constexpr int kShift = std::numeric_limits<T>::max_exponent * 3 / 4;
    const int64_t parts = size_ / sizeof(T), count = group.count * parts;
    int* shifts = static_cast<int*>(__builtin_alloca(count * sizeof(int)));
    T* scaled = static_cast<T*>(__builtin_alloca(count * sizeof(T)));
    for (int64_t i = 0; i < count; ++i) {
      const bool is_faint = i % parts == 0 && totals[i] < least_trusted<T>();
      shifts[i] = !std::isfinite(totals[i]) ? -kShift : is_faint ? kShift : 0;
      totals[i] = moment_->of(totals[i]);
    }
    for (const int shift : {-kShift, kShift}) {
      if (std::find(shifts, shifts + count, shift) == shifts + count) continue;
      reduce_range(group, 0, reduced_.numel, reinterpret_cast<char*>(scaled), shift);
      const int back = -shift * moment_->degree / (moment_->takes_root ? 2 : 1);
      for (int64_t i = 0; i < count; ++i) {
        // Large inputs that cancel exactly cannot be scaled up, and need not be.
        if (shifts[i] != shift || (shift > 0 && !std::isfinite(scaled[i]))) continue;
        totals[i] = std::ldexp(moment_->of(scaled[i]), back);
      }
    }
  }

  [[gnu::noinline]] void scale(char* buffer, int64_t count, int shift) const {
    visit<float, double>(real_dtype(computed_), [&]<class T>() {
      using V = baseline::Vec<T>;
      const T factor = std::ldexp(T(1), shift);
      for (int64_t left = count * size_ / sizeof(T); left > 0; left -= baseline::kLanes<V>) {
        baseline::store_some(buffer, baseline::load_some<V>(buffer, left) * factor, left);
        buffer += sizeof(V);
      }
    });
  }

  // The inputs count as 2^shift times what they are.
  void reduce_range(const Group& group, int64_t begin, int64_t end, char* totals,
                    int shift = 0) const {
    const int64_t leaf = along_ ? kLeafAlong : kLeafAcross;
    if (end - begin <= leaf) {
      loop_.reset(totals, group.count);
      return reduced_.for_runs_from(
          group.pointers, begin, end,
          [&](char* const* pointers, const int64_t* steps, int64_t count) {
            combine_run(pointers, steps, count, group.count, totals, shift);
          });
    }
    if (end - begin > Watch::kStretch / group.count) Watch::poll();
    const int64_t middle = begin + round_up((end - begin) / 2, leaf);
    reduce_range(group, begin, middle, totals, shift);
    char* others = static_cast<char*>(__builtin_alloca(group.count * size_));
    reduce_range(group, middle, end, others, shift);
    loop_.merge(totals, others, group.count);
  }

  // Takes `length` reduced elements into each of `results` totals.
  void combine_run(char* const* pointers, const int64_t* steps, int64_t length, int64_t results,
                   char* totals, int shift) const {
    const int64_t all_columns = along_ ? length : results, all_rows = along_ ? results : length;
    Block blocks[kMaxInputs];
    uint32_t repeated = 0, staged = 0;
    for (int k = 0; k < inputs_; ++k) {
      blocks[k] = along_ ? Block{pointers[k], steps[k], kept_.strides[0][k]}
                         : Block{pointers[k], kept_.strides[0][k], steps[k]};
      const bool repeats = blocks[k].step == 0;
      repeated |= uint32_t(repeats) << k;
      staged |= uint32_t(!conversions_[k].is_identity() || (!repeats && blocks[k].step != size_))
                << k;
    }
    if (shift) staged = ~0u;
    const int64_t most_columns = staged ? std::min(all_columns, area_) : all_columns;
    const int64_t most_rows = staged ? area_ / most_columns : all_rows;
    for (int64_t row = 0; row < all_rows; row += most_rows) {
      for (int64_t column = 0; column < all_columns; column += most_columns) {
        const int64_t columns = std::min(most_columns, all_columns - column);
        const int64_t rows = std::min(most_rows, all_rows - row);
        char* runs[kMaxInputs];
        int64_t pitches[kMaxInputs];
        for (int k = 0; k < inputs_; ++k) {
          const Block block = block_at(blocks[k], row, column);
          const int64_t own_columns = repeated >> k & 1 ? 1 : columns;
          runs[k] = staged >> k & 1 ? tile_buffer(k) : block.data;
          pitches[k] = staged >> k & 1 ? own_columns * size_ : block.pitch;
          if (staged >> k & 1) conversions_[k].load(runs[k], block, own_columns, rows);
          if (shift) scale(runs[k], own_columns * rows, shift);
        }
        (along_ ? loop_.along : loop_.across)(totals + (along_ ? row : column) * size_, runs,
                                              pitches, repeated, columns, rows);
      }
    }
  }

  const ReductionLoop& loop_;
  const Moment* moment_;  // or null, for plain totals
  DType computed_;
  int inputs_, size_;
  StridedLoop kept_, reduced_;  // over the inputs; kept_ has the result last
  Conversion conversions_[kMaxInputs + 1];
  int64_t area_;   // elements that fit a buffer
  int64_t group_;  // results worked on together
  bool along_;
};

}  // namespace

void reduce_kernel(const Launch& launch) {
  const Array &result = launch.arrays[0], &input = launch.arrays[1];
  const size_t inputs = launch.arrays.size() - 1;
  if (inputs > kMaxInputs || result.ndim != input.ndim) {
    fail(ErrorKind::Runtime, "a reduction takes a result and up to ", kMaxInputs,
         " inputs of its rank");
  }
  uint64_t reduced_dims = 0;
  for (int dim = 0; dim < input.ndim; ++dim) {
    reduced_dims |= uint64_t(result.sizes[dim] == 1) << dim;
  }
  Array arrays[kMaxInputs + 1];
  std::ranges::copy(launch.arrays.subspan(1), arrays);
  arrays[inputs] = result;
  const auto& plan = *static_cast<const ReductionPlan*>(launch.context);
  Moment moment{};
  const bool is_moment = !launch.scalars.empty();
  if (is_moment) moment = {launch.real(0), int(launch.integer(1)), launch.flag(2)};
  Reducer(plan, {arrays, inputs + 1}, reduced_dims, is_moment ? &moment : nullptr).run();
}

}  // namespace rl
