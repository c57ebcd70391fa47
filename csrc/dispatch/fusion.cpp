// Finds, for each element that a step reads, where in its own loops another step wrote it. Views
// are strides by now, so that is one piece of arithmetic for all of them.
#include "dispatch/fusion.h"

#include <algorithm>

#include "dispatch/unrolling.h"

namespace rl {
namespace {

using NodeKind = FusedNode::Kind;

constexpr int kMostNodes = 600, kMostDepth = 96, kMostPieces = 4;

bool is_looped(const Step& root, int dim) { return !(root.reduces(dim) && is_unrolled(root)); }

}  // namespace

Access Fusion::Placement::of(const Access& operand) const {
  Access access{operand.offset, {}};
  for (int dim = 0; dim < kMostAxes; ++dim) {
    const int64_t stride = operand.strides[dim];
    if (stride == 0) continue;
    access.offset += start[dim] * stride;
    for (int axis = 0; axis < kMostAxes; ++axis) access.strides[axis] += moves[axis][dim] * stride;
  }
  return access;
}

int64_t Fusion::loop_size(const Step& root) {
  return is_unrolled(root) ? root.results() : root.numel();
}

Fusion::Fusion(std::span<const Step* const> roots) {
  const Step& first = *roots[0];
  for (int dim = 0; dim < first.ndim; ++dim) {
    if (is_looped(first, dim)) loops_.push_back(first.sizes[dim]);
  }
  device_ = first.result().value->device;
  keeps_rows_ = first.kind == Step::Kind::Rows;
  program.nodes.reserve(32);
  // The loops start as few as the root needs, and are split where a producer has more.
  for (build(roots); split_axis_ >= 0; build(roots)) {
    const auto loop = loops_.begin() + split_axis_ + unrolls_;
    *loop /= split_size_;
    loops_.insert(loop, split_size_);
  }
  if (missing || !is_possible || (swapped_axis_ = better_lanes()) == 0) return;
  build(roots);
  if (missing || !is_possible || split_axis_ >= 0) swapped_axis_ = 0, build(roots);
}

// Short rows make a tile spread out each value that is the same along them. Along a long axis such
// a value may instead be gathered once, for many rows.
int Fusion::better_lanes() const {
  constexpr int64_t kShortRow = 128, kGather = 8, kSpread = 2;  // in loads of a vector
  const int64_t width = program.sizes[0];
  const int longest = int(std::ranges::max_element(program.sizes) - program.sizes.begin());
  if (device_ != Device::Cpu || width >= kShortRow || program.sizes[longest] < 2 * kShortRow)
    return 0;
  int64_t gain = 0;
  for (const FusedNode& node : program.nodes) {
    if (node.kind == NodeKind::Join || node.kind == NodeKind::RowKernel) return 0;
    if (node.kind == NodeKind::RowTotal) gain += kGather * kGather;  // for folding its lanes
    if (node.kind != NodeKind::Load && node.kind != NodeKind::Store) continue;
    const int64_t along = node.access.strides[0], down = node.access.strides[longest];
    if (down != 0) gain += (along == 0 ? kSpread : along == 1 ? 0 : kGather) * width;
    if (down != 0 && down != 1) gain -= kGather * (along == 0 ? 1 : width);
  }
  return gain > 0 ? longest : 0;
}

void Fusion::build(std::span<const Step* const> roots) {
  program.nodes.clear(), inputs.clear(), outputs.clear(), inlined.clear(), known_.clear();
  missing = nullptr, split_axis_ = -1, is_possible = true;
  const Step& first = *roots[0];
  unrolls_ = loops_.size() > 1 && loops_[0] <= kShortestLoop && !keeps_rows_ &&
             !(first.reduces(0) && is_looped(first, 0));
  program.axes = int(loops_.size()) - unrolls_;
  program.sizes.fill(1);
  std::ranges::copy(loops_.begin() + unrolls_, loops_.end(), program.sizes.begin());
  std::swap(program.sizes[0], program.sizes[swapped_axis_]);
  for (const Step* root : roots) {
    known_before_root_ = known_.size(), last_root_shares = false;
    for (int64_t i = 0; i < (unrolls_ ? loops_[0] : 1); ++i) add_root(*root, i);
  }
}

void Fusion::add_root(const Step& root, int64_t unrolled) {
  // The two sets of loops are matched as if both walked one dense array.
  PerAxis strides{};
  Access dense{unrolled, {}};
  for (int64_t dim = 0, step = 1; dim < root.ndim; ++dim) {
    if (is_looped(root, dim)) strides[dim] = std::exchange(step, step * root.sizes[dim]);
  }
  for (int64_t axis = 0, step = unrolls_ ? loops_[0] : 1; axis < program.axes; ++axis) {
    dense.strides[axis] = std::exchange(step, step * loops_[axis + unrolls_]);
  }
  std::swap(dense.strides[0], dense.strides[swapped_axis_]);
  const int64_t width = program.sizes[0];
  Placement place;
  if (!locate(root, strides, dense, width, place)) return void(is_possible = false);
  Value& value = *root.result().value;
  const Access access = place.of(root.result().access);
  if (root.kind != Step::Kind::Reduce || is_unrolled(root)) {
    if (root.kind == Step::Kind::Rows && !can_inline(root, place, width))
      return void(is_possible = false);
    return store(result_of(root, place, width), value, access);
  }
  if (device_ != Device::Cpu || (unrolls_ && root.reduces(0))) return void(is_possible = false);
  FusedNode total = total_of(root, place, width);
  for (int axis = 0; axis < program.axes; ++axis)
    total.reduced |= uint32_t(access.strides[axis] == 0) << axis;
  if (total.reduced == 1 && width <= kLongestWholeRow) {
    return store(cast(add(total), root.result().dtype), value, access);
  }
  // Totals down the columns must agree on an axis for a tile's rows.
  uint32_t shared = total.reduced;
  for (const FusedNode& node : program.nodes) {
    if (node.kind == NodeKind::Total && !(node.reduced & 1) && !(total.reduced & 1))
      shared &= node.reduced;
  }
  is_possible &= shared != 0;
  total.kind = NodeKind::Total, total.access = access, total.stored = root.result().dtype;
  outputs.push_back({add(total), &value});
}

// Splits an axis whose steps run over `boundary`, the stride of one of a producer's dims.
void Fusion::ask_for_split(int axis, int64_t step, int64_t boundary, int64_t width) {
  const int64_t size = program.sizes[axis], inner = boundary / step;
  const bool is_fixed = axis == 0 && (keeps_rows_ || width != size);
  if (split_axis_ < 0 && !is_fixed && loops_.size() < kMostAxes && boundary % step == 0 &&
      inner > 1 && inner < size && size % inner == 0) {
    split_axis_ = axis, split_size_ = inner;
  }
}

// Whether `access` stays within the elements that `strides` lay over the step's dims, with no carry
// from one dim to the next.
bool Fusion::locate(const Step& step, const PerAxis& strides, Access access, int64_t width,
                    Placement& place) {
  int order[kMostAxes], count = 0;  // outermost first
  for (int dim = 0; dim < step.ndim; ++dim) {
    if (strides[dim] == 0) continue;
    int at = count++;
    for (; at > 0 && strides[order[at - 1]] < strides[dim]; --at) order[at] = order[at - 1];
    order[at] = dim;
  }
  const auto dims = std::span(order, count);
  const auto in_digits = [&](int64_t amount, PerAxis& digits) {
    for (int dim : dims) {
      if (std::abs(amount) >= strides[dim])
        digits[dim] = amount / strides[dim], amount %= strides[dim];
    }
    return amount == 0;
  };
  bool fits = access.offset >= 0 && in_digits(access.offset, place.start);
  PerAxis lowest = place.start, highest = place.start;
  for (int axis = 0; axis < program.axes; ++axis) {
    const int64_t stride = access.strides[axis], last = (axis ? program.sizes[axis] : width) - 1;
    if (stride == 0) continue;
    bool is_inside = in_digits(stride, place.moves[axis]);
    for (int dim : dims) {
      const int64_t reach = place.moves[axis][dim] * last;
      (reach < 0 ? lowest : highest)[dim] += reach;
      is_inside &= std::abs(reach) < step.sizes[dim];
    }
    fits &= is_inside;
    for (int k = count - 1; !is_inside && k >= 0; --k)
      ask_for_split(axis, std::abs(stride), strides[dims[k]], width);
  }
  return fits && std::ranges::all_of(dims, [&](int dim) {
           return lowest[dim] >= 0 && highest[dim] < step.sizes[dim];
         });
}

int Fusion::operand_at(const Step::Operand& operand, const Placement& place, int64_t width) {
  if (!operand.value) return constant(operand.dtype, operand.constant.bytes);
  return value_at(*operand.value, operand.dtype, place.of(operand.access), width);
}

int Fusion::value_at(Value& value, DType dtype, const Access& access, int64_t width) {
  for (size_t i = 0; i < known_.size(); ++i) {
    const Known& known = known_[i];
    if (known.value != &value || known.dtype != dtype || known.width != width ||
        known.access != access)
      continue;
    last_root_shares |= i < known_before_root_ && access.strides[0] != 0;
    return known.node;
  }
  const bool may_inline = !value.is_done && !value.is_wanted && value.is_covered &&
                          value.device == device_ && value.steps[0].result().dtype == dtype &&
                          split_axis_ < 0 && depth_ < kMostDepth &&
                          program.nodes.size() < kMostNodes;
  const Override deeper(depth_, depth_ + 1);
  int node = may_inline ? inline_value(value, access, width) : -1;
  if (node < 0) {
    node = add(access_node(NodeKind::Load, dtype, access, width));
    inputs.push_back({node, &value});
    if (!value.is_done && (!missing || missing->index < value.index)) missing = &value;
  }
  known_.push_back({&value, dtype, access, width, node});
  return node;
}

// Negative if it had better be computed by itself.
int Fusion::inline_value(Value& value, const Access& access, int64_t width) {
  const int64_t numel = value.nbytes / itemsize(value.steps[0].result().dtype);
  int64_t evaluations = access.strides[0] ? width : 1, before = value.evaluations;
  for (int axis = 1; axis < program.axes; ++axis) {
    // It would be computed again for each step along an axis that it is broadcast over.
    if (access.strides[axis] == 0 && value.elements_read > 0) return -1;
    evaluations *= program.sizes[axis];
  }
  for (const Inlined& other : inlined) before += other.value == &value ? other.evaluations : 0;
  // A total's rounding depends on who sums it, so it is found only once, and kept.
  const bool is_total = value.steps[0].kind == Step::Kind::Reduce && !is_unrolled(value.steps[0]);
  const int64_t most = is_total ? 1 : value.is_expansion() ? 8 : 2;
  if ((value.elements_read > 0 || is_total) && before + evaluations > most * numel) return -1;
  const bool stores =
      (value.is_live || is_total) && std::ranges::count(outputs, &value, &Memory::value) == 0;
  if (stores && (width != program.sizes[0] || !covers(access, numel))) return -1;
  const int node = join_at(value, access, width, kMostPieces);
  if (node < 0) return node;
  inlined.push_back({&value, &value.steps[0], evaluations});
  if (stores) store(node, value, access);
  return node;
}

// From the one step that wrote these elements; or, along the lanes, from a few side by side.
int Fusion::join_at(Value& value, const Access& access, int64_t width, int pieces) {
  const auto from_one = [&](int64_t columns, Placement& place) -> const Step* {
    for (const Step& step : value.steps) {
      Access within = access;
      within.offset -= step.result().access.offset;
      if (columns == 1) within.strides[0] = 0;
      if (locate(step, step.result().access.strides, within, columns, place = {})) return &step;
    }
    return nullptr;
  };
  Placement place;
  if (const Step* step = from_one(width, place)) {
    return can_inline(*step, place, width) ? result_of(*step, place, width) : -1;
  }
  if (device_ != Device::Cpu || value.steps.size() < 2 || pieces < 2 || split_axis_ >= 0 ||
      access.strides[0] != 1 || program.sizes[0] > kLongestWholeRow)
    return -1;
  const Step* step = from_one(1, place);
  if (!step || step->result().access.strides[0] != 1) return -1;
  const int64_t split = step->sizes[0] - place.start[0];
  if (split >= width || !from_one(split, place)) return -1;
  Access rest = access;
  rest.offset += split;
  const int left = result_of(*step, place, split),
            right = join_at(value, rest, width - split, pieces - 1);
  if (right < 0) return -1;
  return add({.kind = NodeKind::Join,
              .dtype = step->result().dtype,
              .input_count = 2,
              .inputs = {int16_t(left), int16_t(right)},
              .axes = 1,
              .width = width,
              .split = split});
}

bool Fusion::can_inline(const Step& step, const Placement& place, int64_t width) const {
  if (step.kind == Step::Kind::Copy || step.kind == Step::Kind::Pointwise) return true;
  if (is_unrolled(step)) return true;
  if (device_ != Device::Cpu || step.sizes[0] != width || program.sizes[0] > kLongestWholeRow)
    return false;
  if (step.kind == Step::Kind::Reduce) {
    return step.reduces(0) && step.results() * width == step.numel() && place.moves[0] == PerAxis{};
  }
  const auto stays_in_row = [](const PerAxis& move) { return move[0] == 0; };
  return place.start[0] == 0 && place.moves[0] == PerAxis{1} &&
         std::ranges::all_of(std::span(place.moves).subspan(1), stays_in_row);
}

// Whether it reaches each of `count` elements once.
bool Fusion::covers(const Access& access, int64_t count) const {
  Layout layout;
  for (int axis = 0; axis < program.axes; ++axis) {
    if (axis > 0 || access.strides[0])
      layout.push_back(program.sizes[axis], std::abs(access.strides[axis]));
  }
  return checked_numel(layout.shape()) == count && is_dense(layout);
}

}  // namespace rl
