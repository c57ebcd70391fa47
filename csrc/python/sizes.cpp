// The base of torch.Size, which programs index on every line.
#include "python/module.h"
#include "tensor/constants.h"

namespace rl {
namespace {

// A slice of a Size is one too.
PyObject* index_size(PyObject* self, PyObject* key) {
  return guarded([&] {
    Ref<> found = own(PyTuple_Type.tp_as_mapping->mp_subscript(self, key));
    if (!PySlice_Check(key)) return found;
    const auto sizes = items(found);
    return make_tuple(sizes.size(), [&](size_t i) { return share(sizes[i]); }, size_class);
  });
}

}  // namespace

void add_sizes_type(PyObject* module) {
  PyType_Slot slots[] = {slot(Py_tp_base, &PyTuple_Type), slot(Py_mp_subscript, index_size), {}};
  add_type(module, "Sizes",
           {"rushlight._core.Sizes", 0, 0, Py_TPFLAGS_DEFAULT | Py_TPFLAGS_BASETYPE, slots});
}

}  // namespace rl
