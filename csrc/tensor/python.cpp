// Imports on first use, destroys long chains, and turns C++ exceptions into Python's.
#include "tensor/python.h"

#include <unistd.h>

#include <new>
#include <stdexcept>
#include <vector>

namespace rl {

PyObject* Imported::load() {
  const Ref<> module = own(into_python([&] { return PyImport_ImportModule(module_); }));
  return value_ = own(PyObject_GetAttrString(module, name_)).release();
}

void destroy_in_turn(PyObject* object, void (*destroy)(PyObject*)) {
  constexpr int kDeepest = 32;
  static int depth = 0;
  static std::vector<std::pair<PyObject*, void (*)(PyObject*)>> waiting;
  if (depth >= kDeepest) return waiting.push_back({object, destroy});
  ++depth;
  destroy(object);
  while (!waiting.empty()) {
    const auto [next, destroy_next] = waiting.back();
    waiting.pop_back();
    destroy_next(next);
  }
  --depth;
}

void sleep_forever() {
  while (true) pause();
}

Ref<> take_exception() {
  PyObject *type, *value, *traceback;
  PyErr_Fetch(&type, &value, &traceback);
  PyErr_NormalizeException(&type, &value, &traceback);
  const Ref<> held[] = {Ref(type), Ref(traceback)};
  if (traceback) PyException_SetTraceback(value, traceback);
  return Ref(value);
}

void raise_again(PyObject* exception) {
  PyErr_Restore(new_reference(as_object(Py_TYPE(exception))), new_reference(exception),
                PyException_GetTraceback(exception));
  throw PythonError{};
}

void set_python_error() {
  try {
    throw;
  } catch (const PythonError&) {
  } catch (const Error& error) {
    PyObject* const classes[] = {PyExc_RuntimeError,  PyExc_IndexError,
                                 PyExc_ValueError,    PyExc_TypeError,
                                 PyExc_OverflowError, PyExc_NotImplementedError};
    PyErr_SetString(classes[int(error.kind)], error.message.c_str());
  } catch (const std::bad_alloc&) {
    PyErr_NoMemory();
  } catch (const std::exception& error) {
    PyErr_SetString(PyExc_RuntimeError, error.what());
  } catch (...) {
    sleep_forever();  // see into_python()
  }
}

}  // namespace rl
