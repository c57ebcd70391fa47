// What must hold before a tensor is written, and what follows afterwards.
#pragma once

#include "autograd/history.h"
#include "dispatch/launch.h"
#include "dispatch/op.h"

namespace rl {

// Autograd's rules. `recording` says whether the write would enter the graph.
void check_write_allowed(Tensor* target, bool recording);
// Refuses a target that holds an element twice, and copies read-only memory.
void make_writable(Tensor* target, bool allow_expanded);

enum class Overlap { None, Identical, Possible };
// Raises where the overlap is certain and partial; if `disjoint`, also where it is complete.
Overlap check_overlap(const Tensor* target, const Tensor* input, bool disjoint);
// Copies each input, from argument `first` on, that the write could change before it is read.
// An elementwise loop is safe with an identical one.
void protect_inputs(Call& call, const Tensor* target, int first, bool elementwise);

// The tensors in `call.out`, once it is known that no gradient is wanted.
std::span<PyObject*> check_out(Call& call);
// Gives `tensor` a new shape over the same storage, which grows if it must.
void resize(Tensor* tensor, Geometry geometry);
// Resizes an `out` of the wrong shape, with a warning unless it was empty.
void resize_out(Tensor* out, Geometry geometry);
// Counts the write in the tensor's version.
void finish_write(Tensor* target);

// Calls run(), which writes to `targets`, and tells autograd. `node` is the write's, or null. What
// a signal handler raises meanwhile is held back until the graph agrees with the data.
template <class Run>
void write_to(std::span<Tensor* const> targets, Node* node, const Run& run) {
  Ref<> interruption;
  {
    Write write(targets[0]->storage);
    try {
      run();
    } catch (const PythonError&) {
      if (!write.has_begun) throw;
      interruption = take_exception();
    }
  }
  std::ranges::for_each(targets, finish_write);
  if (node) {
    if (!interruption && PyErr_CheckSignals() < 0) interruption = take_exception();
    finish_node(node, targets, true);
  }
  if (interruption) raise_again(interruption);
}

}  // namespace rl
