// Spells a fused program out as a kernel's name, from which rushlight/cuda/_fused.py writes it.
#include <algorithm>
#include <string>

#include "dispatch/fusion.h"

namespace rl {
namespace {

using NodeKind = FusedNode::Kind;

std::vector<bool> needed_nodes(const FusedProgram& program) {
  std::vector<bool> is_needed(program.nodes.size());
  for (size_t i = is_needed.size(); i-- > 0;) {
    if (program.nodes[i].kind == NodeKind::Store) is_needed[i] = true;
    for (int input : program.nodes[i].sources())
      is_needed[input] = is_needed[input] || is_needed[i];
  }
  return is_needed;
}

bool is_operand(const FusedNode& node) {
  return node.kind <= NodeKind::Load || node.kind == NodeKind::Store;
}

}  // namespace

bool fits_one_gpu_kernel(const Fusion& fusion) {
  const std::vector<bool> is_needed = needed_nodes(fusion.program);
  int operands = 0;
  for (size_t i = 0; i < is_needed.size(); ++i)
    operands += is_needed[i] && is_operand(fusion.program.nodes[i]);
  return operands <= kMaxOperands;
}

// A line for each node: its number, its dtype, what it does, and its inputs. The operands are the
// stores, and then the loads and constants, each in their order.
void launch_on_gpu(Fusion& fusion) {
  FusedProgram& program = fusion.program;
  const std::vector<bool> is_needed = needed_nodes(program);
  const Device device = fusion.outputs[0].value->device;
  Operands operands;
  const auto add_memory = [&](const Fusion::Memory& memory) {
    const FusedNode& node = program.nodes[memory.node];
    const int ndim = memory.value->device == device ? program.axes : 0;
    operands.add({nullptr, program.sizes.data(), node.access.strides.data(), ndim, node.dtype},
                 {memory.value->memory, node.access.offset * itemsize(node.dtype), 0});
  };
  std::ranges::for_each(fusion.outputs, add_memory);
  std::string text = "fused:";
  for (int i = 0; FusedNode& node : program.nodes) {
    if (!is_needed[i++]) continue;
    if (node.kind == NodeKind::Constant) operands.add_constant(node.constant.bytes, node.dtype);
    if (node.kind == NodeKind::Load)
      add_memory(*std::ranges::find(fusion.inputs, i - 1, &Fusion::Memory::node));
    text += std::to_string(i - 1) + " " + name_of(node.dtype) + " ";
    text += node.kind == NodeKind::Arithmetic ? "#" + std::to_string(int(node.arithmetic))
            : node.kind == NodeKind::Formula  ? node.name
            : node.kind == NodeKind::Cast     ? "=cast"
            : node.kind == NodeKind::Store    ? "=store"
                                              : "=input";
    for (int input : node.sources()) text += " " + std::to_string(input);
    text += "\n";
  }
  launch({intern(text), nullptr}, operands);
}

}  // namespace rl
