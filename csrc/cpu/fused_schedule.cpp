// Chooses a fused program's tiles, forms its chains, and gives each value a place.
#include "cpu/fused_schedule.h"

#include <algorithm>
#include <bit>

#include "cpu/parallel.h"

namespace rl {
namespace {

using NodeKind = FusedNode::Kind;

constexpr int64_t kCacheBytes = 24 << 10;  // for a tile's values
constexpr int64_t kLongRow = 256;          // which is worth a tile of its own

bool is_output(const FusedNode& node) { return node.kind >= NodeKind::Total; }

Arithmetic with_operands_swapped(Arithmetic what) {
  using enum Arithmetic;
  return what == Subtract  ? SubtractFrom
         : what == Divide  ? DivideInto
         : what == Larger  ? LargerSwapped
         : what == Smaller ? SmallerSwapped
                           : what;
}

}  // namespace

Schedule::Schedule(const FusedProgram& program) : sizes_(program.sizes) {
  choose_tiles(program);
  take_needed(program);
  fold_products();
  place_in_memory();
  std::vector<bool> is_kept(nodes.size());
  write_instructions(true, is_kept);
  write_instructions(false, is_kept);
  // A value that only the next link takes never leaves the registers.
  for (auto* list : {&hoisted, &body}) {
    for (Instruction& instruction : *list) {
      const auto chain = std::span(links).subspan(instruction.first_link, instruction.links);
      instruction.links -= int(std::ranges::remove_if(chain, [&](Link link) {
                                 return link.what == Arithmetic::Store && !is_kept[link.slot];
                               }).size());
    }
  }
  share_space(is_kept);
}

void Schedule::choose_tiles(const FusedProgram& program) {
  uint32_t allowed = ~1u;
  bool needs_whole_rows = false;
  int turned = 0;  // the axis along which a transposed input is contiguous
  for (const FusedNode& node : program.nodes) {
    needs_whole_rows |= node.kind >= NodeKind::Join && node.kind <= NodeKind::RowTotal;
    if (node.kind == NodeKind::Total && !(node.reduced & 1)) allowed &= node.reduced;
    const bool is_leaping = node.kind == NodeKind::Load && std::abs(node.access.strides[0]) >= 16;
    for (int axis = 1; is_leaping && axis < program.axes; ++axis) {
      if (node.access.strides[axis] == 1) turned = axis;
    }
  }
  row_axis = std::countr_zero(allowed);
  for (int axis = row_axis + 1; axis < program.axes; ++axis) {
    const bool is_short = sizes_[0] * sizes_[row_axis] < kLongRow && row_axis != turned;
    if (allowed >> axis & 1 && (axis == turned || (is_short && sizes_[axis] > sizes_[row_axis])))
      row_axis = axis;
  }
  int64_t bytes = 3 * sizeof(float);  // for each element of a tile
  for (const FusedNode& node : program.nodes) {
    if (node.kind == NodeKind::Load && node.width && !(node.axes >> row_axis & 1))
      bytes += itemsize(node.dtype);
  }
  const int64_t area = std::clamp<int64_t>(kCacheBytes / bytes / 64 * 64, 512, 2048);
  const bool is_turned = turned == row_axis;
  const int64_t pieces = needs_whole_rows ? 1 : divide_up(sizes_[0], is_turned ? 64 : area);
  columns = pieces == 1 ? sizes_[0] : round_up(divide_up(sizes_[0], pieces), 64);
  cuts_rows = pieces > 1;
  rows = columns >= kLongRow ? 1 : area / columns;
  if (rows > 8) rows = rows / 8 * 8;
  rows = std::min(rows, sizes_[row_axis]);
}

int Schedule::add(const FusedNode& node) {
  Slot slot{node.width ? Slot::Full : Slot::One,
            !is_output(node) && sizes_[row_axis] > 1 && !(node.axes >> row_axis & 1)};
  bool has_rows = node.kind == NodeKind::RowTotal || node.axes >> row_axis & 1;
  for (int input : node.sources()) has_rows |= slots[input].form == Slot::PerRow;
  if (!node.width && has_rows && rows > 1) slot.form = Slot::PerRow;
  nodes.push_back(node), slots.push_back(slot);
  return int(nodes.size()) - 1;
}

// Also spreads a row's value over its columns, where a loop takes several rows as one run.
void Schedule::take_needed(const FusedProgram& program) {
  const int count = int(program.nodes.size());
  std::vector<int> places(count, 0), spread(count, -1);
  for (int i = count - 1; i >= 0; --i) {
    if (!(places[i] |= is_output(program.nodes[i]))) continue;
    for (int input : program.nodes[i].sources()) places[input] = 1;
  }
  nodes.reserve(count + 8), slots.reserve(count + 8);
  for (int i = 0; i < count; ++i) {
    if (!places[i]) continue;
    FusedNode node = program.nodes[i];
    const bool is_one_run = node.kind == NodeKind::Arithmetic || node.kind == NodeKind::Formula;
    for (int16_t& input : std::span(node.inputs, node.input_count)) {
      int& wide = spread[input];
      input = int16_t(places[input]);
      const Slot::Form form = slots[input].form;
      if (!node.width || !(is_one_run ? form == Slot::PerRow
                                      : node.kind == NodeKind::RowKernel && form != Slot::Full))
        continue;
      if (wide < 0 || nodes[wide].width != node.width) {
        wide = add({.kind = NodeKind::Join,
                    .dtype = nodes[input].dtype,
                    .input_count = 1,
                    .inputs = {input},
                    .axes = nodes[input].axes,
                    .width = node.width});
      }
      input = int16_t(wide);
    }
    places[i] = add(node);
  }
}

// A product that is only added to another value is found on the way, so that neither leaves the
// registers. Its node is left as an idle constant.
void Schedule::fold_products() {
  std::vector<int> uses(nodes.size());
  for (const FusedNode& node : nodes) {
    for (int input : node.sources()) ++uses[input];
  }
  for (int i = 0; i < int(nodes.size()); ++i) {
    FusedNode& sum = nodes[i];
    const auto is_only = [&](int k, Arithmetic what) {
      return nodes[k].kind == NodeKind::Arithmetic && nodes[k].arithmetic == what &&
             (k == i || uses[k] == 1) && slots[k].form == slots[i].form &&
             slots[k].is_hoisted == slots[i].is_hoisted;
    };
    const bool adds = is_only(i, Arithmetic::Add);
    for (int side = 1; side >= 0 && (adds || is_only(i, Arithmetic::Subtract)); --side) {
      const int term = sum.inputs[side];
      const bool is_gap = adds && is_only(term, Arithmetic::Square) &&
                          is_only(nodes[term].inputs[0], Arithmetic::Subtract);
      const int pair = is_gap ? nodes[term].inputs[0] : term;
      // Where its last factor has only just been computed, that is the value in hand.
      if ((!is_gap && !is_only(term, Arithmetic::Multiply)) ||
          (pair > 0 && nodes[pair - 1].kind == NodeKind::Arithmetic &&
           std::ranges::count(nodes[pair].sources(), pair - 1)))
        continue;
      int16_t first = nodes[pair].inputs[0], second = nodes[pair].inputs[1];
      if (slots[first].form != slots[i].form) std::swap(first, second);
      if (slots[first].form != slots[i].form) continue;
      sum.arithmetic = is_gap ? Arithmetic::AddSquaredGap
                       : adds ? Arithmetic::AddProduct
                       : side ? Arithmetic::SubtractProduct
                              : Arithmetic::SubtractFromProduct;
      sum.inputs[0] = sum.inputs[1 - side], sum.inputs[1] = second, sum.inputs[2] = first,
      sum.input_count = 3;
      for (int spent : {term, pair})
        nodes[spent].kind = NodeKind::Constant, nodes[spent].input_count = 0;
      break;
    }
  }
}

bool Schedule::is_dense(const FusedNode& node, Slot::Form form) const {
  const PerAxis& strides = node.access.strides;
  if (form != Slot::Full) return form == Slot::One || strides[row_axis] == 1;
  return strides[0] == 1 && (rows == 1 || (strides[row_axis] == node.width && !cuts_rows));
}

void Schedule::place_in_memory() {
  for (int i = 0; i < int(nodes.size()); ++i) {
    const FusedNode& node = nodes[i];
    if (node.kind == NodeKind::Load && is_dense(node, slots[i].form)) slots[i].memory = i;
    if (node.kind != NodeKind::Store || !is_dense(node, slots[i].form)) continue;
    Slot& source = slots[node.inputs[0]];
    // Threads that hold pieces of a row would each write what is the same along it.
    if (source.memory < 0 && source.form == slots[i].form && !source.is_hoisted &&
        nodes[node.inputs[0]].kind != NodeKind::Constant && (node.width || !cuts_rows)) {
      source.memory = slots[i].memory = i;
    }
  }
}

void Schedule::write_instructions(bool is_hoisted, std::vector<bool>& is_kept) {
  std::vector<Instruction>& list = is_hoisted ? hoisted : body;
  int held = -1;
  for (int i = 0; i < int(nodes.size()); ++i) {
    const FusedNode& node = nodes[i];
    if (slots[i].is_hoisted != is_hoisted || node.kind == NodeKind::Constant) continue;
    if (slots[i].memory >= 0) is_kept[i] = true;
    if (slots[i].memory == i) continue;
    if (node.kind != NodeKind::Arithmetic) {
      for (int input : node.sources()) is_kept[input] = true;
      is_kept[i] = true, held = -1;
      list.push_back({i});
      continue;
    }
    if (held < 0 || nodes[held].dtype != node.dtype || nodes[held].width != node.width ||
        slots[held].form != slots[i].form) {
      held = -1;
      list.push_back({i, int(links.size())});
    }
    const auto link = [&](Arithmetic what, int operand) {
      links.push_back({what, slots[operand].form != slots[i].form, operand});
      is_kept[operand] = true;
    };
    const int first = node.inputs[0], second = node.input_count > 1 ? node.inputs[1] : -1;
    const bool is_swapped = node.input_count == 2 && held == second && held != first;
    if (held != first && !is_swapped) link(Arithmetic::Load, first);
    if (second < 0) {
      links.push_back({node.arithmetic, false, i});
    } else {
      is_swapped ? link(with_operands_swapped(node.arithmetic), first)
                 : link(node.arithmetic, second);
    }
    if (node.input_count == 3) is_kept[links.back().first_slot = node.inputs[2]] = true;
    links.push_back({Arithmetic::Store, false, held = i});
    list.back().links = int(links.size()) - list.back().first_link;
  }
}

void Schedule::share_space(const std::vector<bool>& is_kept) {
  const int count = int(nodes.size());
  std::vector<int> last_use(count, -1);
  for (int i = 0; i < count; ++i) {
    for (int input : nodes[i].sources()) last_use[input] = i;
  }
  // Within a chain, a place may be written again only by a value of the same size.
  struct Free {
    int64_t offset, bytes;
  };
  std::vector<Free> free;
  const auto bytes_of = [&](int i) {
    const int64_t width = slots[i].form != Slot::Full ? 1 : cuts_rows ? columns : nodes[i].width;
    return round_up(rows * width * itemsize(nodes[i].dtype), 64) + 64;
  };
  const auto is_shared = [&](int i) { return slots[i].form == Slot::Full && !slots[i].is_hoisted; };
  for (int i = 0; i < count; ++i) {
    const NodeKind kind = nodes[i].kind;
    if (is_kept[i] && slots[i].memory < 0 && kind != NodeKind::Constant &&
        kind != NodeKind::Store) {
      const auto found = std::ranges::find(free, bytes_of(i), &Free::bytes);
      if (is_shared(i) && found != free.end()) {
        slots[i].offset = found->offset;
        free.erase(found);
      } else {
        slots[i].offset = std::exchange(space, space + bytes_of(i));
      }
    }
    for (int input : nodes[i].sources()) {
      if (last_use[input] != i || slots[input].offset < 0 || !is_shared(input)) continue;
      last_use[input] = -1;
      free.insert(free.begin(), {slots[input].offset, bytes_of(input)});
    }
  }
}

}  // namespace rl
