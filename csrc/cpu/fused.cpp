// Runs a fused program's tiles on threads, and finishes its totals.
#include <atomic>
#include <cmath>
#include <limits>
#include <list>

#include "base/allocator.h"
#include "base/small_vector.h"
#include "cpu/fused_schedule.h"
#include "cpu/tile.h"

namespace rl {
namespace {

using NodeKind = FusedNode::Kind;
using Slot = Schedule::Slot;

constexpr int kMostReduced = 4;  // inputs, as in cpu/reduce.cpp
constexpr int64_t kUnitElements = 2 * kGrain;
constexpr int64_t kFewestRows = 16, kMostRows = 256;  // of a unit; they are totalled in sequence

// Makes moments of totals, as cpu/reduce.cpp does. False if one would need its rescue.
bool finish_moments(const FusedNode& node, char* totals, int64_t count, int64_t length) {
  if (node.scalars.empty()) return true;
  bool is_trusted = true;
  visit<float, double>(node.dtype, [&]<class T>() {
    using Limits = std::numeric_limits<T>;
    const T divisor = node.scalars[0].to<T>();
    const bool takes_root = node.scalars[2].to<bool>();
    const T least = takes_root ? Limits::min() * T(length) : Limits::lowest();
    for (T& total : std::span(reinterpret_cast<T*>(totals), count)) {
      is_trusted &= total >= least && total <= Limits::max();
      if (divisor != 1) total /= divisor;
      if (takes_root) total = std::sqrt(total);
    }
  });
  return is_trusted;
}

// The tiles of a unit lie one below another, and share what is hoisted.
struct Units {
  Units(const FusedProgram& program, const Schedule& schedule) : counts(program.sizes) {
    const int64_t wanted = std::clamp(kUnitElements / schedule.columns, kFewestRows, kMostRows);
    rows = std::min(round_up(wanted, schedule.rows), counts[schedule.row_axis]);
    counts[0] = divide_up(counts[0], schedule.columns);
    counts[schedule.row_axis] = divide_up(counts[schedule.row_axis], rows);
    for (int64_t count : counts) total *= count;
  }

  PerAxis counts;
  int64_t rows, total = 1;
};

// A total's partial results: for each piece of what is reduced, an element for each result.
class Partials {
 public:
  Partials(const FusedProgram& program, const Schedule& schedule, const Units& units,
           const FusedNode& node)
      : node_(node), sizes_(program.sizes), size_(itemsize(node.dtype)) {
    for (int axis = 0; axis < kMostAxes; ++axis) {
      if (!is_reduced(axis)) strides[axis] = std::exchange(results_, results_ * sizes_[axis]);
    }
    for (int axis = 0; axis < kMostAxes; ++axis) {
      if (!is_reduced(axis)) continue;
      const bool is_by_row = axis == schedule.row_axis && is_reduced(0);
      strides[axis] =
          results_ * std::exchange(pieces_, pieces_ * (is_by_row ? sizes_ : units.counts)[axis]);
      length_ *= sizes_[axis];
    }
    space_.emplace(pieces_ * results_ * size_);
  }

  char* at(int64_t index) const { return space_->data() + index * size_; }

  bool finish() const {
    for (int64_t left = pieces_; left > 1; left -= left / 2) {
      node_.reduction->merge(at(0), at((left - left / 2) * results_), left / 2 * results_);
    }
    if (!finish_moments(node_, at(0), results_, length_)) return false;
    PerAxis kept = sizes_;
    for (int axis = 0; axis < kMostAxes; ++axis) kept[axis] = is_reduced(axis) ? 1 : kept[axis];
    static const Kernel copy = find_registered("copy")->kernel;
    const Array arrays[] = {{node_.data + node_.access.offset * itemsize(node_.stored), kept.data(),
                             node_.access.strides.data(), kMostAxes, node_.stored},
                            {at(0), kept.data(), strides.data(), kMostAxes, node_.dtype}};
    copy({arrays, {}});
    return true;
  }

  PerAxis strides = {};

 private:
  bool is_reduced(int axis) const { return node_.reduced >> axis & 1; }

  const FusedNode& node_;
  const PerAxis sizes_;
  const int64_t size_;
  int64_t results_ = 1, pieces_ = 1, length_ = 1;
  std::optional<Scratch<char>> space_;
};

// One thread's values.
class Tiles {
 public:
  Tiles(const FusedProgram& program, const Schedule& schedule, const Units& units,
        const std::vector<const Partials*>& partials)
      : sizes_(program.sizes),
        schedule_(schedule),
        units_(units),
        partials_(partials),
        nodes_(schedule.nodes.data()),
        slots_(schedule.slots.data()),
        space_(schedule.space + 64),
        pointers_(2 * schedule.nodes.size()),
        at_(pointers_.data()),
        memory_(at_ + schedule.nodes.size()) {
    for (int i = 0; i < int(schedule.nodes.size()); ++i) {
      const NodeKind kind = nodes_[i].kind;
      at_[i] = kind == NodeKind::Constant ? const_cast<char*>(nodes_[i].constant.bytes)
                                          : space_.data() + std::max<int64_t>(slots_[i].offset, 0);
      if (kind == NodeKind::Load || kind == NodeKind::Store) accesses_.push_back(i);
      if (slots_[i].memory >= 0) placed_.push_back(i);
    }
  }

  bool run(int64_t unit) {
    const int row_axis = schedule_.row_axis;
    for (int axis = 0; axis < kMostAxes; ++axis) {
      const int64_t count = units_.counts[axis];
      unit_[axis] = place_[axis] = unit < count ? unit : unit % count;
      unit = unit < count ? 0 : unit / count;
    }
    place_[0] *= schedule_.columns, place_[row_axis] *= units_.rows;
    columns_ = std::min(schedule_.columns, sizes_[0] - place_[0]);
    for (int i : accesses_) {
      int64_t offset = nodes_[i].access.offset;
      for (int axis = 0; axis < kMostAxes; ++axis)
        offset += place_[axis] * nodes_[i].access.strides[axis];
      memory_[i] = nodes_[i].data + offset * itemsize(nodes_[i].dtype);
    }
    const int64_t end = std::min(place_[row_axis] + units_.rows, sizes_[row_axis]);
    for (is_first_ = true;; is_first_ = false) {
      rows_ = std::min(schedule_.rows, end - place_[row_axis]);
      for (int i : placed_) at_[i] = memory_[slots_[i].memory];
      if (is_first_) perform(schedule_.hoisted);
      perform(schedule_.body);
      if ((place_[row_axis] += rows_) == end) return holds_;
      for (int i : accesses_) memory_[i] += rows_ * in_memory(i).pitch;
    }
  }

 private:
  int64_t width_of(int i) const {
    return slots_[i].form != Slot::Full ? 1 : schedule_.cuts_rows ? columns_ : nodes_[i].width;
  }
  int64_t rows_of(int i) const { return slots_[i].form == Slot::One ? 1 : rows_; }
  int64_t count_of(int i) const { return rows_of(i) * width_of(i); }
  Block in_slot(int i) const {
    const int64_t size = itemsize(nodes_[i].dtype);
    return {at_[i], slots_[i].form == Slot::Full ? size : 0,
            slots_[i].form == Slot::One ? 0 : width_of(i) * size};
  }
  Block in_memory(int i) const {
    const int64_t size = itemsize(nodes_[i].dtype);
    const PerAxis& strides = nodes_[i].access.strides;
    return {memory_[i], strides[0] * size, strides[schedule_.row_axis] * size};
  }

  void perform(const std::vector<Schedule::Instruction>& instructions) {
    static const Chains& chains = *static_cast<const Chains*>(find_registered("chains")->table);
    for (const auto [i, first_link, links] : instructions) {
      const FusedNode& node = nodes_[i];
      const int first = node.inputs[0], size = itemsize(node.dtype);
      switch (node.kind) {
        case NodeKind::Arithmetic:
          holds_ &= (size == 4 ? chains.of_floats : chains.of_doubles)(
              std::span(schedule_.links).subspan(first_link, links), at_, count_of(i));
          break;
        case NodeKind::Formula:
          apply(i);
          break;
        case NodeKind::Cast:
          cast_run(node.dtype, at_[i], nodes_[first].dtype, at_[first], count_of(i));
          break;
        case NodeKind::Load:
          copy_block(size, in_slot(i), in_memory(i), width_of(i), rows_of(i));
          break;
        case NodeKind::Store:
          if (node.width || place_[0] == 0)
            copy_block(size, in_memory(i), in_slot(first), width_of(i), rows_of(i));
          break;
        case NodeKind::Join: {
          const int64_t split = node.input_count > 1 ? node.split : width_of(i);
          copy_block(size, in_slot(i), in_slot(first), split, rows_);
          if (node.input_count == 1) break;
          copy_block(size, block_at(in_slot(i), 0, split), in_slot(node.inputs[1]),
                     node.width - split, rows_);
          break;
        }
        case NodeKind::RowKernel:
          launch_on_rows(i, node.kernel, node.width, node.width, nullptr);
          break;
        case NodeKind::RowTotal:
          total_rows(i);
          break;
        default:
          add_to_partials(i);
      }
    }
  }

  void apply(int i) const {
    char* pointers[kMaxOperands];
    pointers[0] = at_[i];
    uint32_t repeated = 0;
    for (int k = 1; int input : nodes_[i].sources()) {
      repeated |= uint32_t(slots_[input].form != slots_[i].form) << k;
      pointers[k++] = at_[input];
    }
    nodes_[i].formula(pointers, repeated, count_of(i));
  }

  void launch_on_rows(int i, Kernel kernel, int64_t results, int64_t length,
                      const void* context) const {
    const FusedNode& node = nodes_[i];
    const int64_t result_sizes[] = {rows_, results}, sizes[] = {rows_, length},
                  size = itemsize(node.dtype);
    int64_t strides[kMostReduced + 1][2] = {{results, 1}};
    Array arrays[kMostReduced + 1] = {{at_[i], result_sizes, strides[0], 2, node.dtype}};
    for (int k = 1; int input : node.sources()) {
      const Block block = in_slot(input);
      strides[k][0] = block.pitch / size, strides[k][1] = block.step / size;
      arrays[k] = {block.data, sizes, strides[k], 2, node.dtype}, ++k;
    }
    kernel({{arrays, node.input_count + 1u}, node.scalars, context});
  }

  void reduce(int i, decltype(ReductionLoop::along) loop, char* totals, int64_t length) const {
    char* inputs[kMaxOperands];
    int64_t pitches[kMaxOperands];
    uint32_t repeated = 0;
    for (int k = 0; int input : nodes_[i].sources()) {
      const Block block = in_slot(input);
      inputs[k] = block.data, pitches[k] = block.pitch, repeated |= uint32_t(block.step == 0) << k,
      ++k;
    }
    loop(totals, inputs, pitches, repeated, length, rows_);
  }

  void total_rows(int i) const {
    const FusedNode& node = nodes_[i];
    node.reduction->reset(at_[i], rows_);
    reduce(i, node.reduction->along, at_[i], node.split);
    if (finish_moments(node, at_[i], rows_, node.split)) return;
    const ReductionPlan plan{node.reduction, node.dtype, node.dtype};
    launch_on_rows(i, reduce_kernel, 1, node.split, &plan);
  }

  void add_to_partials(int i) const {
    const FusedNode& node = nodes_[i];
    const Partials& partials = *partials_[i];
    const bool is_along = node.reduced & 1;
    int64_t index = 0;
    for (int axis = 0; axis < kMostAxes; ++axis) {
      const bool is_by_unit = is_along ? axis == 0 : axis == schedule_.row_axis;
      index += (is_by_unit ? unit_ : place_)[axis] * partials.strides[axis];
    }
    char* totals = is_along ? at_[i] : partials.at(index);
    if (is_along || is_first_) node.reduction->reset(totals, is_along ? rows_ : columns_);
    reduce(i, is_along ? node.reduction->along : node.reduction->across, totals, columns_);
    const int size = itemsize(node.dtype);
    const Block to{partials.at(index), partials.strides[schedule_.row_axis] * size, 0};
    if (is_along) copy_block(size, to, {totals, size, 0}, rows_, 1);
  }

  const PerAxis sizes_;
  const Schedule& schedule_;
  const Units& units_;
  const std::vector<const Partials*>& partials_;
  const FusedNode* const nodes_;
  const Slot* const slots_;
  const Scratch<char> space_;
  const Buffer<char*> pointers_;
  char **const at_, **const memory_;  // by node
  SmallVector<int, 64> accesses_, placed_;
  PerAxis unit_, place_;
  int64_t rows_, columns_;
  bool is_first_, holds_ = true;
};

}  // namespace

void fused_kernel(const Launch& launch) {
  const FusedProgram& program = **static_cast<const FusedProgram* const*>(launch.context);
  const Schedule schedule(program);
  const Units units(program, schedule);
  std::list<Partials> totals;
  std::vector<const Partials*> partials(schedule.nodes.size());
  for (size_t i = 0; i < partials.size(); ++i) {
    if (schedule.nodes[i].kind == NodeKind::Total)
      partials[i] = &totals.emplace_back(program, schedule, units, schedule.nodes[i]);
  }
  std::atomic<bool> holds = true;
  const int64_t work = units.rows * schedule.columns * std::ssize(schedule.nodes);
  parallel_for(units.total, 8 * kGrain / work, [&](int64_t begin, int64_t end) {
    Tiles tiles(program, schedule, units, partials);
    for (int64_t unit = begin; unit < end && holds; ++unit) {
      if (!tiles.run(unit)) holds = false;
    }
  });
  program.is_trusted = holds && std::ranges::all_of(totals, &Partials::finish);
}

}  // namespace rl
