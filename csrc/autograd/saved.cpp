// Saves values without closing a cycle, and notices when they have been overwritten.
#include "autograd/saved.h"

#include "autograd/history.h"
#include "dispatch/wrappers.h"
#include "tensor/constants.h"

namespace rl {
namespace {

Imported packed_class("Packed");

// An alias, so that later changes to the tensor's history can neither reach the node nor close a
// cycle through it. A leaf is kept itself, since its gradient must find it. A Function's
// backward() may need the class and the attributes of what it was given.
Ref<> snapshot(Tensor* tensor, bool is_result, bool for_function) {
  if (tensor->inference) {
    fail(ErrorKind::Runtime, "an inference tensor cannot be saved for backward; clone() it first");
  }
  Node* history = is_result ? nullptr : current_grad_fn(tensor);
  const bool is_leaf = !is_result && !history && tensor->leaf_requires_grad;
  const bool is_twin = for_function && !is_result && !is_leaf;
  Ref<Tensor> kept =
      is_leaf ? share(tensor) : detached(tensor, is_twin ? Py_TYPE(tensor) : tensor_type);
  if (is_twin) kept->dict = new_reference(tensor->dict);
  if (history) set_history(kept, history, tensor->output_index);
  if (!thread_state.pack_saved) return kept;
  return call(thread_state.pack_saved, kept);
}

uint32_t version_of(PyObject* value) {
  if (is_tensor(value)) return as_tensor(value)->version_count();
  uint32_t sum = 0;
  if (PyTuple_Check(value)) {
    for (PyObject* item : items(value)) sum += version_of(item);
  }
  return sum;
}

// The first tests spare most programs the import of the class.
bool is_packed(PyObject* value) {
  return PyType_HasFeature(Py_TYPE(value), Py_TPFLAGS_HEAPTYPE) && !is_tensor(value) &&
         as_object(Py_TYPE(value)) == packed_class;
}

Ref<> unpack_hooked(PyObject* value) {
  if (PyTuple_CheckExact(value)) {
    return make_tuple(items(value).size(),
                      [&](size_t i) { return unpack_hooked(items(value)[i]); });
  }
  return is_packed(value) ? call_method(value, "unpack") : share(value);
}

[[noreturn]] void report_overwritten(Node* node, const Saved& saved) {
  static Imported overwritten("overwritten_error");
  const Declaration* declaration = node->declaration;
  const bool is_named = declaration && saved.source.what == Given::Argument;
  const Ref<> argument = is_named      ? share(declaration->parameters[saved.source.index].name)
                         : declaration ? none()
                                       : integer(&saved - node->contents.saved.begin());
  const Ref<> error = call(overwritten, node, or_none(declaration ? declaration->name : nullptr),
                           argument, saved.value, integer(saved.version));
  PyErr_SetObject(PyExc_RuntimeError, error);
  throw PythonError{};
}

}  // namespace

Ref<> geometry_tuple(const Tensor* tensor) {
  return pack_tuple(tuple_of(tensor->shape()), tuple_of(tensor->strides()), integer(tensor->offset),
                    dtype_object(tensor->dtype), boolean(tensor->conj), boolean(tensor->neg));
}

Ref<> fact_about(Given what, PyObject* value) {
  return map_tensors(value, [&](Tensor* tensor) -> Ref<> {
    if (what == Given::Shape) return tuple_of(tensor->shape());
    if (what == Given::Dtype) return share(dtype_object(tensor->dtype));
    return what == Given::Geometry ? geometry_tuple(tensor) : share(as_object(tensor));
  });
}

void save(Node* node, Source source, PyObject* value) {
  bool is_data = false;
  Ref<> kept = map_tensors(value, [&](Tensor* tensor) -> Ref<> {
    is_data = source.what == Given::Argument || source.what == Given::Result;
    return is_data ? snapshot(tensor, source.what == Given::Result, !node->declaration)
                   : fact_about(source.what, as_object(tensor));
  });
  // A number that stands where a tensor could is released as one would be.
  if (const Declaration* declaration = node->declaration;
      declaration && source.what == Given::Argument) {
    is_data |= declaration->parameters[source.index].accepts == Accepts::TensorOrNumber;
  }
  node->contents.saved.push_back({kept, version_of(kept), source, is_data});
  kept.release();
}

void save_for_function(Node* node, PyObject* tensors) {
  const Ref<> tuple = own(PySequence_Tuple(tensors));
  for (PyObject* item : items(tuple)) {
    const bool is_result = item != Py_None && expect_tensor(item)->grad_fn == node;
    if (is_result && as_tensor(item)->output_index > UINT8_MAX) {
      fail(ErrorKind::Runtime, "only the first ", UINT8_MAX + 1,
           " outputs of a Function can be saved");
    }
    save(node,
         is_result ? Source{Given::Result, uint8_t(as_tensor(item)->output_index)}
                   : Source{Given::Argument, 0},
         item);
  }
}

Ref<> unpack(Node* node, const Saved& saved, bool with_history) {
  if (!saved.value) {
    fail(ErrorKind::Runtime,
         "Trying to backward through the graph a second time: ", _PyType_Name(Py_TYPE(node)),
         " has already freed what it saved. Pass retain_graph=True ",
         "to the first backward() or grad() to keep it");
  }
  if (!saved.is_data) return share(saved.value);
  if (version_of(saved.value) != saved.version) report_overwritten(node, saved);
  const Source source = saved.source;
  const Ref<> held = share(saved.value);
  Ref<> value = unpack_hooked(held);
  if (source.what == Given::Result && with_history) {
    Ref<Tensor> result = detached(expect_tensor(value.get()));
    if (is_inexact(result->dtype)) set_history(result, node, source.index);
    value = std::move(result);
  }
  return without_outlived(value);
}

void release_saved(Node* node) {
  for (int i = 0; i < node->contents.saved.size(); ++i) {
    if (node->contents.saved[i].is_data) Py_CLEAR(node->contents.saved[i].value);
  }
}

}  // namespace rl
