// The base of the contexts that change a setting. It is native so that no signal handler can run,
// and raise, between the change and the block, or between the block and the undoing.
#include <algorithm>

#include "python/module.h"

namespace rl {
namespace {

// This thread's open blocks, each as (context, undoing). Generators close them in any order.
PyObject* open_blocks() {
  static PyObject* const key = PyUnicode_InternFromString("rushlight.open_blocks");
  PyObject* of_thread = PyThreadState_GetDict();
  if (!PyDict_GetItem(of_thread, key)) check(PyDict_SetItem(of_thread, key, own(PyList_New(0))));
  return PyDict_GetItem(of_thread, key);
}

// Calls each setting with its value, and returns the pairs that undo that.
Ref<> apply(PyObject* changes) {
  const auto is_pair = [](PyObject* item) {
    return PyTuple_Check(item) && items(item).size() == 2;
  };
  if (!PyTuple_Check(changes) || !std::ranges::all_of(items(changes), is_pair)) {
    fail(ErrorKind::Type, "the changes must be a tuple of (setting, value) pairs");
  }
  return make_tuple(items(changes).size(), [&](size_t i) {
    const auto change = items(items(changes)[i]);
    return pack_tuple(change[0], call(change[0], change[1]));
  });
}

void enter(PyObject* self) {
  static PyObject* const name = PyUnicode_InternFromString("_changes");
  const Ref<> changes = own(PyObject_GetAttr(self, name));
  check(PyList_Append(open_blocks(), pack_tuple(self, apply(changes))));
}

// Does nothing if a generator opened the block in another thread.
void leave(PyObject* self) {
  PyObject* blocks = open_blocks();
  for (Py_ssize_t i = PyList_GET_SIZE(blocks) - 1; i >= 0; --i) {
    const Ref<> block = share(items(blocks)[i]);
    if (items(block)[0] != self) continue;
    check(PySequence_DelItem(blocks, i));
    return void(apply(items(block)[1]));
  }
}

}  // namespace

void add_switch_type(PyObject* module) {
  static PyMethodDef methods[] = {
      method_entry<PyObject>("__enter__", "", [](PyObject* self) { enter(self); }),
      method_entry<PyObject>("__exit__", "", [](PyObject* self, Arguments) { leave(self); }),
      {}};
  PyType_Slot slots[] = {slot(Py_tp_methods, methods), {}};
  add_type(module, "Switch",
           {"rushlight._core.Switch", sizeof(PyObject), 0, Py_TPFLAGS_DEFAULT | Py_TPFLAGS_BASETYPE,
            slots});
}

}  // namespace rl
