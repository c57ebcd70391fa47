// Operators. Each form of each one is an Op, and all take the one path in op.cpp.
#pragma once

#include <algorithm>
#include <optional>
#include <string>
#include <vector>

#include "base/small_vector.h"
#include "cpu/pointwise.h"
#include "enumerations.h"
#include "tensor/tensor.h"

namespace rl {

struct Parameter {
  PyObject* name;
  PyObject* default_value;  // null if required
  PyObject* type;           // for Accepts::Instance
  PyObject* convert;        // makes any other value acceptable, or raises
  Accepts accepts;
  bool optional;
};

// What a derivative is given for one of its parameters.
struct Source {
  Given what;
  uint8_t index;

  // Gradients arrive in the backward pass. All else is kept from the forward one.
  bool is_gradient() const { return what == Given::Grad || what == Given::Grads; }
  bool operator==(const Source&) const = default;
};

// A generated formula's loops, looked up per dtype as they are needed.
class Formula {
 public:
  struct Loop {
    const char* name;
    PointwiseLoop run, run_narrow;  // as in PointwisePlan
    DType dtype;                    // that `run` computes in
    bool costly;
  };

  explicit Formula(std::string name) : name_(std::move(name)) {}
  // Null `run` if the formula does not take `dtype`.
  const Loop& loop_for(DType dtype) const {
    return loops_[int(dtype)].run ? loops_[int(dtype)] : look_up(dtype);
  }

 private:
  const Loop& look_up(DType dtype) const;

  std::string name_;
  mutable Loop loops_[kDTypeCount] = {};
};

struct Derivative {
  PyObject* function;  // null when the gradient passes through unchanged
  std::vector<Source> sources;
  std::optional<Formula> fused;
  int position;  // among the gradients of a function that gives several, or -1
};

struct Call;
using Plan = Ref<> (*)(const Call&);

inline constexpr int kMaxParameters = 20, kMaxOutputs = 5;

// Read from Python on an operator's first call, and kept for good.
struct Declaration {
  Kind kind;
  uint32_t traits;
  PyObject* name;
  PyObject* key;  // in the registry
  PyObject* body;
  Plan plan;                // tried before the body, or null
  PyObject* keyword_names;  // of the body's keyword-only parameters, or null
  PyObject* result_class;   // of a named tuple, or null
  // The body's `arity` parameters, `positional` of them first, then the options of its forms.
  std::vector<Parameter> parameters;
  int arity, positional;
  int out_index, dtype_index, requires_grad_index;     // or -1; pin_memory follows the last
  std::vector<std::optional<Derivative>> derivatives;  // by parameter
  mutable uint32_t misses;                             // of recordings, in a row
  bool differentiable;
  bool differentiates_all_results;

  // Only for pointwise operators.
  std::optional<Formula> formula;
  std::vector<Role> roles;            // by parameter
  uint32_t categories;                // a bit for each Category that the formula takes
  PyObject* refusal;                  // advice for another category, or null
  int outputs;                        // of the formula; in place, they replace its first arguments
  std::optional<DType> second_dtype;  // of the outputs after the first, if not the common one

  bool has(Trait trait) const { return traits & trait; }
  bool calls_operators() const { return kind >= Kind::Composite; }
};

struct Op {
  PyObject ob_base;
  vectorcallfunc vectorcall;
  PyObject* source;  // the Python side of the declaration
  PyObject* name;
  const Declaration* declaration;
  // Null until a node is made. See _dispatch/node_names.py.
  std::vector<std::pair<uint64_t, PyTypeObject*>>* node_types;
  uint8_t form;
};

// A call with its arguments in the order of the parameters, each in its accepted form.
struct Call {
  Op* op;
  const Declaration& declaration;
  bool in_place;
  PyObject* out = nullptr;
  PyObject* values[kMaxParameters];
  bool has_subclass = false;  // one that overrides __torch_function__
  SmallVector<PyObject*, 4> converted;

  Call(Op* op, bool in_place);
  ~Call() {
    for (PyObject* value : converted) Py_DECREF(value);
  }
  std::span<PyObject* const> arguments() const { return {values, size_t(declaration.arity)}; }
  // Keeps a value alive until the call ends.
  PyObject* hold(Ref<> value) {
    converted.push_back(value);
    return value.release();
  }

  // Calls visit(tensor, index of its parameter) for each tensor, those in lists too.
  template <class Visit>
  void for_each_tensor(const Visit& visit) const {
    for (int i = 0; i < declaration.arity; ++i) {
      if (is_tensor(values[i])) {
        visit(as_tensor(values[i]), i);
      } else if (takes_tensors(i)) {
        for (PyObject* item : items(values[i])) {
          if (item != Py_None) visit(as_tensor(item), i);
        }
      }
    }
  }
  bool takes_tensors(int index) const {
    const Accepts accepts = declaration.parameters[index].accepts;
    return (accepts == Accepts::Tensors || accepts == Accepts::OptionalTensors) &&
           values[index] != Py_None;
  }
  // Replaces each tensor from argument `first` on by change(tensor), unless that is null.
  template <class Change>
  void change_tensors(int first, const Change& change) {
    for (int i = first; i < declaration.arity; ++i) {
      if (is_tensor(values[i])) {
        if (Ref<Tensor> changed = change(as_tensor(values[i])))
          values[i] = hold(std::move(changed));
      } else if (takes_tensors(i)) {
        const auto old = items(values[i]);
        values[i] = hold(make_tuple(old.size(), [&](size_t k) {
          Ref<> changed = old[k] == Py_None ? Ref<Tensor>() : change(as_tensor(old[k]));
          return changed ? std::move(changed) : share(old[k]);
        }));
      }
    }
  }
};

const Declaration& read_declaration(Op* op);
inline Call::Call(Op* op, bool in_place)
    : op(op),
      declaration(op->declaration ? *op->declaration : read_declaration(op)),
      in_place(in_place) {}

void bind(Call& call, PyObject* const* args, Py_ssize_t count, PyObject* keywords);
// Takes every argument by position, the keyword-only ones too.
void bind_in_order(Call& call, std::span<PyObject*> args);

Ref<> call_body(const Call& call);
Ref<> call_pointwise(Call& call);
Ref<> call_primitive(Call& call);
Ref<> call_view(Call& call);
// One new tensor from a formula, with no checks and no history.
Ref<> apply_formula(const Formula::Loop& loop, DType common, std::span<PyObject* const> values,
                    const Role* roles);

// The dtype that a pointwise call computes in.
DType pointwise_dtype(const Call& call);

// The stages of a bound call, from the outside in. invoke() applies a factory's options; route()
// gives the call to a layer, if there is one; perform() makes the forms that a body lacks.
Ref<> invoke(Call& call);
Ref<> route(Call& call);
Ref<> perform(Call& call);
// For `out=`, and an in-place form that the body lacks: `compute` gives the plain form's result.
Ref<> compute_and_write(Call& call, Ref<> (*compute)(Call&));

void add_op_types(PyObject* module);
// make_op(source, name, form), for Python.
Ref<> make_op(Arguments args);

}  // namespace rl
