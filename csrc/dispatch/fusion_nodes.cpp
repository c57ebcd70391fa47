// The nodes of a fused program for each kind of step, with the roundings of its own kernel.
#include <algorithm>
#include <cmath>

#include "cpu/tile.h"
#include "dispatch/fusion.h"
#include "dispatch/unrolling.h"

namespace rl {
namespace {

using NodeKind = FusedNode::Kind;

bool has_chains(DType dtype) { return dtype == DType::Float32 || dtype == DType::Float64; }

double real_in(DType dtype, const char* bytes) {
  return dtype == DType::Float32 ? read<float>(bytes) : read<double>(bytes);
}

// The formulas that a chain does in registers. A further operand must be the number 1.
struct Chained {
  const char* kernel;
  Arithmetic what;
  size_t operands;
  bool is_swapped = false;
};

template <class Entry, size_t kCount>
const Entry* find_by_kernel(const Entry (&table)[kCount], const char* kernel) {
  const Entry* found = std::ranges::find(table, kernel, &Entry::kernel);
  return found == std::end(table) ? nullptr : found;
}

const Chained* chained_form(const Step& step, DType computed) {
  static const Chained kForms[] = {{intern("add"), Arithmetic::Add, 2},
                                   {intern("sub"), Arithmetic::Subtract, 2},
                                   {intern("mul"), Arithmetic::Multiply, 2},
                                   {intern("mul.input"), Arithmetic::Multiply, 2},
                                   {intern("mul.other"), Arithmetic::Multiply, 2},
                                   {intern("true_divide"), Arithmetic::Divide, 2},
                                   {intern("true_divide.input"), Arithmetic::Divide, 2},
                                   {intern("maximum"), Arithmetic::Larger, 2},
                                   {intern("minimum"), Arithmetic::Smaller, 2},
                                   {intern("clamp_min"), Arithmetic::Larger, 2, true},
                                   {intern("clamp_max"), Arithmetic::Smaller, 2, true},
                                   {intern("second_power"), Arithmetic::Square, 1},
                                   {intern("neg"), Arithmetic::Negate, 1},
                                   {intern("neg.input"), Arithmetic::Negate, 1},
                                   {intern("sub.other"), Arithmetic::Negate, 1},
                                   {intern("magnitude"), Arithmetic::Magnitude, 1},
                                   {intern("sqrt"), Arithmetic::Root, 1}};
  const Chained* form = has_chains(computed) ? find_by_kernel(kForms, step.kernel.name) : nullptr;
  if (!form || form->operands == step.inputs().size()) return form;
  const Step::Operand& last = step.inputs().back();
  if (last.value || last.dtype != computed) return nullptr;
  return real_in(computed, last.constant.bytes) == 1 ? form : nullptr;
}

bool takes_root(const Step& step) { return !step.scalars.empty() && step.scalars[2].to<bool>(); }

}  // namespace

const Unrolling* unrolling_of(const Step& step) {
  static const Unrolling kForms[] = {
      {intern("reduce:total"), Arithmetic::Add, {}},
      {intern("reduce:total_square"), Arithmetic::Add, Arithmetic::Square},
      {intern("reduce:total_magnitude"), Arithmetic::Add, Arithmetic::Magnitude},
      {intern("reduce:total_product"), Arithmetic::Add, Arithmetic::Multiply},
      {intern("reduce:product"), Arithmetic::Multiply, {}},
      {intern("reduce:largest"), Arithmetic::Larger, {}},
      {intern("reduce:smallest"), Arithmetic::Smaller, {}}};
  if (step.kind != Step::Kind::Reduce) return nullptr;
  // Under a root, only a wider type keeps the squares from underflowing.
  const DType computed = read<ReductionPlan>(step.context.bytes).computed;
  if (!has_chains(computed) || (takes_root(step) && computed == DType::Float64)) return nullptr;
  return find_by_kernel(kForms, step.kernel.name);
}

bool is_unrolled(const Step& step) {
  if (!unrolling_of(step)) return false;
  int reduced = 0;
  for (int dim = 0; dim < step.ndim; ++dim) reduced += step.reduces(dim);
  // Longer ones pay only where few elements are gathered from memory.
  const int64_t longest = kShortestLoop * (step.result().value->is_expansion() ? 4 : 1);
  return reduced == 1 && step.results() > 1 && step.numel() <= step.results() * longest;
}

int Fusion::result_of(const Step& step, const Placement& place, int64_t width) {
  const DType dtype = step.result().dtype;
  switch (step.kind) {
    case Step::Kind::Copy:
      return cast(operand_at(step.inputs()[0], place, width), dtype);
    case Step::Kind::Pointwise:
      return cast(formula_of(step, place, width), dtype);
    case Step::Kind::Rows:
      return add({.kind = NodeKind::RowKernel,
                  .dtype = dtype,
                  .input_count = 1,
                  .inputs = {int16_t(operand_at(step.inputs()[0], place, width))},
                  .axes = 1,
                  .width = width,
                  .kernel = step.kernel.on_cpu,
                  .scalars = step.scalars});
    default:
      if (is_unrolled(step)) return cast(unrolled_total(step, place, width), dtype);
      Placement along = place;
      along.moves[0][0] = 1;
      return cast(add(total_of(step, along, width)), dtype);
  }
}

int Fusion::formula_of(const Step& step, const Placement& place, int64_t width) {
  const auto plan = read<PointwisePlan>(step.context.bytes);
  const Chained* form = chained_form(step, plan.computed);
  FusedNode node{.kind = NodeKind::Formula,
                 .dtype = plan.masks & 1 ? DType::Bool : plan.computed,
                 .formula = plan.loop,
                 .name = step.kernel.name};
  for (size_t k = 1; k <= (form ? form->operands : step.inputs().size()); ++k) {
    const int input = operand_at(step.operands[k], place, width);
    const int rounded = (plan.masks | plan.unrounded) >> k & 1 ? input : cast(input, plan.common);
    node.inputs[node.input_count++] =
        int16_t(cast(rounded, plan.masks >> k & 1 ? DType::Bool : plan.computed));
  }
  if (form && form->is_swapped) std::swap(node.inputs[0], node.inputs[1]);
  const int result =
      form ? arithmetic(form->what, node.inputs[0], form->operands > 1 ? node.inputs[1] : -1)
           : add(node);
  return cast(result, plan.result);
}

int Fusion::unrolled_total(const Step& step, Placement place, int64_t width) {
  const auto plan = read<ReductionPlan>(step.context.bytes);
  const Unrolling& form = *unrolling_of(step);
  const DType dtype = takes_root(step) ? DType::Float64 : plan.computed;
  int dim = 0, total = -1;
  while (!step.reduces(dim)) ++dim;
  for (; place.start[dim] < step.sizes[dim]; ++place.start[dim]) {
    const auto input = [&](size_t k) {
      return k < step.inputs().size()
                 ? cast(cast(operand_at(step.inputs()[k], place, width), plan.common), dtype)
                 : -1;
    };
    const int first = input(0), term = form.map ? arithmetic(*form.map, first, input(1)) : first;
    total = total < 0 ? term : arithmetic(form.combine, total, term);
  }
  if (form.combine == Arithmetic::Add && !form.map)
    total = arithmetic(Arithmetic::Add, total, real_constant(dtype, 0));  // not -0.0
  if (step.scalars.empty()) return total;
  if (dtype == plan.computed) total = arithmetic(Arithmetic::CheckFinite, total);
  if (const double divisor = step.scalars[0].to<double>(); divisor != 1)
    total = arithmetic(Arithmetic::Divide, total, real_constant(dtype, divisor));
  return cast(takes_root(step) ? arithmetic(Arithmetic::Root, total) : total, plan.computed);
}

FusedNode Fusion::total_of(const Step& step, const Placement& place, int64_t width) {
  const auto plan = read<ReductionPlan>(step.context.bytes);
  FusedNode node{.kind = NodeKind::RowTotal,
                 .dtype = plan.computed,
                 .split = width,
                 .reduction = plan.loop,
                 .scalars = step.scalars};
  for (const Step::Operand& input : step.inputs()) {
    node.inputs[node.input_count++] =
        int16_t(cast(cast(operand_at(input, place, width), plan.common), plan.computed));
  }
  return node;
}

// A node varies along whatever its inputs do.
int Fusion::add(FusedNode node) {
  const bool is_total = node.kind == NodeKind::RowTotal || node.kind == NodeKind::Total;
  for (int input : node.sources()) {
    node.axes |= program.nodes[input].axes & ~uint32_t(is_total);
    if (!is_total) node.width = std::max(node.width, program.nodes[input].width);
  }
  if (node.kind == NodeKind::Total) node.axes = ~1u;
  program.nodes.push_back(node);
  is_possible &= program.nodes.size() < INT16_MAX / 2;
  return int(std::min<size_t>(program.nodes.size(), INT16_MAX)) - 1;
}

int Fusion::constant(DType dtype, const char* bytes) {
  FusedNode node{.kind = NodeKind::Constant, .dtype = dtype};
  std::memcpy(node.constant.bytes, bytes, itemsize(dtype));
  return add(node);
}

int Fusion::real_constant(DType dtype, double value) {
  return cast(constant(DType::Float64, Scalar::of(value).bytes), dtype);
}

int Fusion::cast(int node, DType dtype) {
  const FusedNode& source = program.nodes[node];
  if (source.dtype == dtype) return node;
  if (source.kind == NodeKind::Constant) {
    char bytes[kMaxItemsize];
    cast_run(dtype, bytes, source.dtype, source.constant.bytes, 1);
    return constant(dtype, bytes);
  }
  if (source.kind == NodeKind::Cast && source.dtype == DType::BFloat16 && dtype == DType::Float32 &&
      program.nodes[source.inputs[0]].dtype == dtype) {
    return arithmetic(Arithmetic::RoundToBfloat16, source.inputs[0]);
  }
  return add({.kind = NodeKind::Cast, .dtype = dtype, .input_count = 1, .inputs = {int16_t(node)}});
}

int Fusion::arithmetic(Arithmetic what, int first, int second) {
  if (what == Arithmetic::Divide && program.nodes[second].kind == NodeKind::Constant) {
    // The reciprocal of a power of two is exact.
    const FusedNode& divisor = program.nodes[second];
    const double number = real_in(divisor.dtype, divisor.constant.bytes);
    if (int exponent; std::abs(std::frexp(number, &exponent)) == 0.5 && std::abs(exponent) < 100) {
      what = Arithmetic::Multiply, second = real_constant(divisor.dtype, 1 / number);
    }
  }
  if (what == Arithmetic::Multiply && first == second) what = Arithmetic::Square, second = -1;
  return add({.kind = NodeKind::Arithmetic,
              .dtype = program.nodes[first].dtype,
              .arithmetic = what,
              .input_count = uint8_t(second < 0 ? 1 : 2),
              .inputs = {int16_t(first), int16_t(second)}});
}

FusedNode Fusion::access_node(NodeKind kind, DType dtype, const Access& access,
                              int64_t width) const {
  FusedNode node{
      .kind = kind, .dtype = dtype, .width = access.strides[0] ? width : 0, .access = access};
  for (int axis = 0; axis < program.axes; ++axis)
    node.axes |= uint32_t(access.strides[axis] != 0) << axis;
  return node;
}

void Fusion::store(int node, Value& value, const Access& access) {
  FusedNode output =
      access_node(NodeKind::Store, program.nodes[node].dtype, access, program.sizes[0]);
  output.input_count = 1, output.inputs[0] = int16_t(node);
  outputs.push_back({add(output), &value});
}

}  // namespace rl
