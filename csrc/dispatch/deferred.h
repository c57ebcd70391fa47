// Launches that have been put off, as a graph of the values that they read and write.
#pragma once

#include <deque>
#include <optional>

#include "cpu/fused.h"
#include "dispatch/launch.h"

namespace rl {

struct Value;

// A launch with its dims merged, innermost first.
struct Step {
  enum class Kind : uint8_t { Copy, Pointwise, Reduce, Rows };
  struct Operand {
    Value* value;  // or null, for a constant
    DType dtype;
    Access access;
    Scalar constant;
  };

  Kind kind;
  NamedKernel kernel;
  Context context;
  PyObject* operation;  // its name, for a report
  int ndim;
  PerAxis sizes;
  std::vector<Operand> operands;  // the result first; a reduction's has stride 0 where it reduces
  std::vector<Scalar> scalars;

  const Operand& result() const { return operands[0]; }
  std::span<const Operand> inputs() const { return std::span(operands).subspan(1); }
  bool reduces(int dim) const { return kind == Kind::Reduce && result().access.strides[dim] == 0; }
  int64_t numel() const { return checked_numel({sizes.data(), size_t(ndim)}); }
  // The elements that it writes.
  int64_t results() const;
};

// What a storage holds between two writes.
struct Value {
  int64_t nbytes;
  Device device;
  Ref<Storage> storage;     // null once it has been overwritten
  std::vector<Step> steps;  // that write it, in order; none if it is in memory already
  bool is_covered = false;  // each element by just one step
  bool was_read = false;
  int64_t elements_read = 0;  // the most that any input in memory has, of it or its ancestors

  // Far larger than all that it comes from, as a table of pairs is.
  bool is_expansion() const { return steps[0].numel() >= 8 * elements_read; }

  // Set as the graph is run.
  Ref<Storage> memory = {};
  int index = 0;
  bool is_live = false;  // so the program can still look at it
  bool is_done = false, is_wanted = false, is_needed = false;
  int64_t evaluations = 0;  // of its elements, inside others' loops
};

// Elements; fewer stay in the cache anyway. Tests lower it, so that small cases are fused too.
inline int64_t fewest_deferred = 1 << 15;

using Graph = std::deque<Value>;

// A copy with this context is one of several that fill a new tensor between them.
inline constexpr char kPieceOfJoin = 1;

// Computes the live values, fusing what it can. Those that it has finished are marked, even if it
// throws. If there is a list `report`, each launch is described there.
void compute_live_values(Graph& graph, PyObject* report);

}  // namespace rl
