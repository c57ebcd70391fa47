// Finds the arguments that take a call over through __torch_function__, and offers it to them.
#pragma once

#include "tensor/tensor.h"

namespace rl {

// Whether `found` holds for one of `values`, or for an item within `depth` levels of lists and
// tuples there. Any level but the last may also be a dict.
template <class Found>
bool any_within(std::span<PyObject* const> values, const Found& found, int depth = 3) {
  for (PyObject* value : values) {
    if (found(value)) return true;
    if (depth == 0) continue;
    if (PyTuple_Check(value) || PyList_Check(value)) {
      if (any_within(items(value), found, depth - 1)) return true;
    } else if (depth > 1 && PyDict_CheckExact(value)) {
      PyObject *key, *item;
      for (Py_ssize_t place = 0; PyDict_Next(value, &place, &key, &item);) {
        if (any_within({&item, 1}, found, depth - 1)) return true;
      }
    }
  }
  return false;
}

// Whether the object's class has a __torch_function__ that is to be honoured now.
inline bool has_override(PyObject* value) {
  static Imported disabled("disabled_override");
  static PyObject* const name = PyUnicode_InternFromString("__torch_function__");
  if (Py_TYPE(value) == tensor_type || !PyType_HasFeature(Py_TYPE(value), Py_TPFLAGS_HEAPTYPE)) {
    return false;
  }
  PyObject* handler = _PyType_Lookup(Py_TYPE(value), name);
  return handler && handler != disabled && thread_state.overrides_enabled;
}

inline bool has_function_mode() { return interception_used && thread_state.function_modes; }

// A vectorcall's arguments, as a tuple and a dict.
inline std::pair<Ref<>, Ref<>> pack_arguments(PyObject* const* args, Py_ssize_t count,
                                              PyObject* keywords) {
  Ref<> positional = make_tuple(count, [&](size_t i) { return share(args[i]); });
  Ref<> named = own(PyDict_New());
  if (keywords) {
    for (PyObject* keyword : items(keywords)) check(PyDict_SetItem(named, keyword, args[count++]));
  }
  return {std::move(positional), std::move(named)};
}

// Offers the call to the innermost mode, and then to each argument.
[[gnu::noinline]] inline Ref<> call_override(PyObject* op, PyObject* const* args, Py_ssize_t count,
                                             PyObject* keywords) {
  static Imported offer("offer_to_overrides");
  const auto [positional, named] = pack_arguments(args, count, keywords);
  return call(offer, op, positional, named);
}

}  // namespace rl
