// Fills the tables from which CPython makes functions and types.
#pragma once

#include "tensor/python.h"

// After Python.h, which it needs.
#include <structmember.h>

namespace rl {

// Calls a lambda that captures nothing. If it returns nothing, Python gets None.
template <class Body, class... Values>
PyObject* run_entry(Values... values) {
  return guarded([&] {
    if constexpr (std::is_void_v<std::invoke_result_t<Body, Values...>>) {
      Body{}(values...);
      return none();
    } else {
      return Body{}(values...);
    }
  });
}

// A table holds every function under one type, and `flags` tells its real one.
template <class Function>
PyMethodDef raw_entry(const char* name, const char* doc, int flags, Function function) {
  return {name, reinterpret_cast<PyCFunction>(reinterpret_cast<void*>(function)), flags, doc};
}

// The body takes (Arguments).
template <class Body>
PyMethodDef function_entry(const char* name, Body) {
  const auto entry = +[](PyObject*, PyObject* const* values, Py_ssize_t count) {
    return run_entry<Body>(Arguments{values, count});
  };
  return raw_entry(name, "", METH_FASTCALL, entry);
}

template <auto kFunction>
PyMethodDef function_entry(const char* name) {
  return function_entry(name, [](Arguments args) { return kFunction(args); });
}

// The body takes (Self*), or (Self*, Arguments).
template <class Self, class Body>
PyMethodDef method_entry(const char* name, const char* doc, Body) {
  if constexpr (std::is_invocable_v<Body, Self*>) {
    const auto entry = +[](Self* self, PyObject*) { return run_entry<Body>(self); };
    return raw_entry(name, doc, METH_NOARGS, entry);
  } else {
    const auto entry = +[](Self* self, PyObject* const* values, Py_ssize_t count) {
      return run_entry<Body>(self, Arguments{values, count});
    };
    return raw_entry(name, doc, METH_FASTCALL, entry);
  }
}

// The getter takes (Self*), and the setter (Self*, PyObject*). Deleting sets None.
template <class Self, class Get, class Set = std::nullptr_t>
PyGetSetDef property_entry(const char* name, const char* doc, Get, Set = nullptr) {
  const getter get = [](PyObject* self, void*) {
    return run_entry<Get>(reinterpret_cast<Self*>(self));
  };
  setter set = nullptr;
  if constexpr (!std::is_null_pointer_v<Set>) {
    set = [](PyObject* self, PyObject* value, void*) {
      return guarded([&] { Set{}(reinterpret_cast<Self*>(self), value ? value : Py_None); });
    };
  }
  return {name, get, set, doc, nullptr};
}

template <class Pointer>
PyType_Slot slot(int id, Pointer pointer) {
  return {id, reinterpret_cast<void*>(pointer)};
}

// Creates a heap type, to which the package may add methods, and puts it in `module`.
inline PyTypeObject* add_type(PyObject* module, const char* attribute, PyType_Spec spec) {
  Ref<> type = own(PyType_FromSpec(&spec));
  check(PyModule_AddObjectRef(module, attribute, type));
  return reinterpret_cast<PyTypeObject*>(type.release());
}

}  // namespace rl
