// Shortcuts for calling an nn.Module and finding its parts. The methods in rushlight/nn/modules say
// what these mean, and take over wherever more than the common case applies.
#include "python/module.h"

namespace rl {
namespace {

// Those methods, and the table that is not empty while there are hooks for every module.
PyObject *general_call, *note_error, *common_hooks;

PyObject* interned(const char* name) { return PyUnicode_InternFromString(name); }

// Borrowed, or null.
PyObject* item_of(PyObject* table, PyObject* key) {
  PyObject* found =
      table && PyDict_CheckExact(table) ? PyDict_GetItemWithError(table, key) : nullptr;
  if (!found && PyErr_Occurred()) throw PythonError{};
  return found;
}

PyObject* find_attribute(PyObject* self, PyObject* name) {
  static PyObject* const registries[] = {interned("_parameters"), interned("_buffers"),
                                         interned("_modules")};
  static PyObject* const fallback = interned("__getattr__");
  return guarded([&] {
    if (PyUnicode_CheckExact(name) && !_PyType_Lookup(Py_TYPE(self), name)) {
      const Ref<> attributes = own(PyObject_GenericGetDict(self, nullptr));
      if (PyObject* found = item_of(attributes, name)) return share(found);
      bool are_plain_dicts = true;
      for (PyObject* registry : registries) {
        PyObject* table = item_of(attributes, registry);
        if (PyObject* found = item_of(table, name); found && are_plain_dicts) return share(found);
        are_plain_dicts &= table && PyDict_CheckExact(table);
      }
      if (are_plain_dicts) {  // libraries probe for attributes on every call
        return Ref<>(PyErr_Format(PyExc_AttributeError, "'%s' object has no attribute '%U'",
                                  _PyType_Name(Py_TYPE(self)), name));
      }
    } else if (PyObject* found = into_python([&] { return PyObject_GenericGetAttr(self, name); })) {
      return own(found);
    } else if (PyErr_ExceptionMatches(PyExc_AttributeError)) {
      PyErr_Clear();
    } else {
      throw PythonError{};
    }
    return call(own(PyObject_GetAttr(as_object(Py_TYPE(self)), fallback)).get(), self, name);
  });
}

bool may_have_hooks(PyObject* self) {
  static PyObject* const tables[] = {interned("_forward_hooks"), interned("_forward_pre_hooks"),
                                     interned("_backward_hooks"), interned("_backward_pre_hooks")};
  const Ref<> attributes = own(PyObject_GenericGetDict(self, nullptr));
  for (PyObject* name : tables) {
    PyObject* table = item_of(attributes, name);
    if (!table || !PyDict_Check(table) || PyDict_GET_SIZE(table) > 0) return true;
  }
  static PyObject* const compiled = interned("_compiled_call_impl");
  return PyDict_GET_SIZE(common_hooks) > 0 || item_of(attributes, compiled);
}

PyObject* call_module(PyObject* self, PyObject* args, PyObject* kwargs) {
  static PyObject* const name = interned("forward");
  return guarded([&] {
    if (may_have_hooks(self)) {
      return call_with_tuple(own(PyMethod_New(general_call, self)).get(), args, kwargs);
    }
    const Ref<> forward = own(into_python([&] { return PyObject_GetAttr(self, name); }));
    if (PyObject* result = into_python([&] { return PyObject_Call(forward, args, kwargs); })) {
      return own(result);
    }
    if (!PyErr_ExceptionMatches(PyExc_Exception) || PyErr_ExceptionMatches(PyExc_RecursionError)) {
      throw PythonError{};
    }
    const Ref<> error = take_exception();
    call(note_error, error, self, args, or_none(kwargs));
    raise_again(error);
  });
}

// Python fills the slots anew if one of these methods is later assigned to the class or a base.
void shortcut_module(Arguments args) {
  static PyObject *const call_name = interned("__call__"), *const get_name =
                                                               interned("__getattr__");
  static PyObject* const every_name = interned("__getattribute__");
  if (!PyType_Check(args[0]) || !PyDict_Check(args[4])) {
    fail(ErrorKind::Type, "expected a class, its __call__ and __getattr__, a function and a dict");
  }
  replace(general_call, args[1]), replace(note_error, args[3]), replace(common_hooks, args[4]);
  auto* type = reinterpret_cast<PyTypeObject*>(args[0]);
  if (_PyType_Lookup(type, call_name) == args[1]) type->tp_call = call_module;
  if (_PyType_Lookup(type, get_name) == args[2] &&
      _PyType_Lookup(type, every_name) == _PyType_Lookup(&PyBaseObject_Type, every_name)) {
    type->tp_getattro = find_attribute;
  }
}

PyMethodDef functions[] = {
    function_entry("shortcut_module", [](Arguments args) { shortcut_module(args); }), {}};

}  // namespace

void add_module_calls(PyObject* module) { check(PyModule_AddFunctions(module, functions)); }

}  // namespace rl
