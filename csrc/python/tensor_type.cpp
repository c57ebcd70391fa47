// The part of the Tensor class that reads or sets the object's own fields.
// Operators, and the members in rushlight/_tensor, are added to it from Python.
#include <cstddef>

#include "autograd/history.h"
#include "dispatch/launch.h"
#include "python/indexing.h"
#include "python/members.h"
#include "python/module.h"
#include "tensor/constants.h"
#include "tensor/numbers.h"

namespace rl {
namespace {

// The value of a method's one optional argument, given by position or by name.
PyObject* sole_argument(const char* method, const char* name, PyObject* const* args,
                        Py_ssize_t count, PyObject* keywords) {
  const bool is_named = keywords && !items(keywords).empty();
  if (count + (is_named ? items(keywords).size() : 0) > 1 ||
      (is_named && PyUnicode_CompareWithASCIIString(items(keywords)[0], name) != 0)) {
    fail(ErrorKind::Type, method, "(): takes only the argument '", name, "'");
  }
  return count + is_named == 0 || args[0] == Py_None ? nullptr : args[0];
}

template <bool kStrides>
PyObject* size_or_stride(Tensor* self, PyObject* const* args, Py_ssize_t count,
                         PyObject* keywords) {
  return guarded([&] {
    constexpr const char* kMethod = kStrides ? "stride" : "size";
    PyObject* argument = sole_argument(kMethod, "dim", args, count, keywords);
    const auto dims = [&] { return kStrides ? self->strides() : self->shape(); };
    if (!argument) return tuple_of(dims(), kStrides ? nullptr : static_cast<PyObject*>(size_class));
    const int64_t dim = to_int64(argument), ndim = self->ndim;
    if (dim < -ndim || dim >= ndim) {
      fail(ErrorKind::Index, kMethod, "(): dim ", dim, " is out of range for a tensor of ", ndim,
           " dims");
    }
    return integer(dims()[dim < 0 ? dim + ndim : dim]);
  });
}

PyObject* is_contiguous(Tensor* self, PyObject* const* args, Py_ssize_t count, PyObject* keywords) {
  static Imported has_format("has_format");
  return guarded([&] {
    PyObject* format = sole_argument("is_contiguous", "memory_format", args, count, keywords);
    return format ? call(has_format, self, format) : boolean(self->contiguous);
  });
}

constexpr int kWithKeywords = METH_FASTCALL | METH_KEYWORDS;

Ref<> get_grad(Tensor* self) {
  static Imported warn_of_missing_grad("warn_of_missing_grad");
  PyObject* grad = self->grad_state ? self->grad_state->grad : nullptr;
  if (!grad && self->grad_fn) call(warn_of_missing_grad, self);
  return or_none(grad);
}

void set_grad(Tensor* self, PyObject* value) {
  if (value != Py_None) {
    const Tensor* grad = expect_tensor(value);
    if (grad == self) fail(ErrorKind::Runtime, "grad: a tensor cannot be its own gradient");
    if (grad->dtype != self->dtype || grad->device() != self->device() ||
        !same_dims(grad->shape(), self->shape())) {
      fail(ErrorKind::Runtime, "grad: a gradient of torch.", name_of(grad->dtype),
           text_of(grad->shape()),
           " does not match the dtype, shape or device of a tensor of torch.", name_of(self->dtype),
           text_of(self->shape()));
    }
  }
  replace(self->ensure_grad_state().grad, value == Py_None ? nullptr : value);
}

void set_data(Tensor* self, PyObject* value) {
  const Tensor* data = expect_tensor(value);
  if (self->requires_grad() && !is_inexact(data->dtype)) {
    fail(ErrorKind::Runtime, "data: a tensor that requires grad cannot hold torch.",
         name_of(data->dtype));
  }
  assign_data(self, data);
}

PyMethodDef methods[] = {
    raw_entry("size", "The shape, or the size of one dim.", kWithKeywords, size_or_stride<false>),
    raw_entry("stride", "The step between elements along each dim, or along one.", kWithKeywords,
              size_or_stride<true>),
    raw_entry("is_contiguous", "Whether the elements lie in order without gaps.", kWithKeywords,
              is_contiguous),
    method_entry<Tensor>("dim", "The number of dims.",
                         [](Tensor* self) { return integer(self->ndim); }),
    method_entry<Tensor>("numel", "The number of elements.",
                         [](Tensor* self) { return integer(self->numel); }),
    method_entry<Tensor>(
        "item", "The one element, as a Python number.",
        [](Tensor* self) { return item_of(self->numel == 1 ? on_host(self).get() : self); }),
    method_entry<Tensor>("tolist", "The elements as nested lists of Python numbers.",
                         [](Tensor* self) { return to_list(on_host(self).get()); }),
    method_entry<Tensor>("detach", "The same elements, outside the graph.",
                         [](Tensor* self) { return detached(self); }),
    method_entry<Tensor>("is_conj", "Whether conjugation is pending.",
                         [](Tensor* self) { return boolean(self->conj); }),
    method_entry<Tensor>("is_neg", "Whether negation is pending.",
                         [](Tensor* self) { return boolean(self->neg); }),
    method_entry<Tensor>("is_inference", "Whether the tensor was made in inference mode.",
                         [](Tensor* self) { return boolean(self->inference); }),
    method_entry<Tensor>("storage_offset", "Where in its storage the first element is.",
                         [](Tensor* self) { return abandon_recording(), integer(self->offset); }),
    method_entry<Tensor>("untyped_storage", "The bytes behind the tensor.",
                         [](Tensor* self) { return abandon_recording(), share(self->storage); }),
    method_entry<Tensor>("data_ptr", "The address of the first element.",
                         [](Tensor* self) {
                           abandon_recording();
                           settle(self), expose(self->storage);
                           const bool has_data = self->numel > 0 && self->device() != Device::Meta;
                           const auto start = reinterpret_cast<intptr_t>(self->storage->data);
                           return integer(has_data ? start + self->byte_offset() : 0);
                         }),
    {}};

PyGetSetDef properties[] = {
    property_entry<Tensor>("shape", "The size of each dim.",
                           [](Tensor* self) { return tuple_of(self->shape(), size_class); }),
    property_entry<Tensor>("ndim", "The number of dims.",
                           [](Tensor* self) { return integer(self->ndim); }),
    property_entry<Tensor>("dtype", "The type of the elements.",
                           [](Tensor* self) { return share(dtype_object(self->dtype)); }),
    property_entry<Tensor>("device", "Where the elements are.",
                           [](Tensor* self) { return share(device_object(self->device())); }),
    property_entry<Tensor>(
        "data", "The same elements, with writes hidden from autograd.",
        [](Tensor* self) { return alias_of(self); },
        [](Tensor* self, PyObject* value) { set_data(self, value); }),
    property_entry<Tensor>(
        "requires_grad", "Whether operators on the tensor are recorded.",
        [](Tensor* self) { return boolean(self->requires_grad()); },
        [](Tensor* self, PyObject* value) {
          if (!PyBool_Check(value)) {
            fail(ErrorKind::Runtime, "requires_grad must be a bool, not ", Py_TYPE(value)->tp_name);
          }
          set_requires_grad(self, value == Py_True);
        }),
    property_entry<Tensor>(
        "grad", "The gradient that backward() has accumulated.",
        [](Tensor* self) { return get_grad(self); },
        [](Tensor* self, PyObject* value) { set_grad(self, value); }),
    property_entry<Tensor>("grad_fn", "The node that made the tensor.",
                           [](Tensor* self) { return or_none(current_grad_fn(self)); }),
    property_entry<Tensor>("is_leaf", "Whether the tensor has no grad_fn.",
                           [](Tensor* self) { return boolean(!current_grad_fn(self)); }),
    property_entry<Tensor>(
        "output_nr", "Which output of its grad_fn the tensor is.",
        [](Tensor* self) { return integer(current_grad_fn(self) ? self->output_index : 0); }),
    property_entry<Tensor>("_base", "", [](Tensor* self) { return or_none(self->base); }),
    property_entry<Tensor>("_version", "",
                           [](Tensor* self) { return integer(self->version_count()); }),
    {}};

PyGetSetDef private_properties[] = {
    property_entry<Tensor>(
        "_hooks", "",
        [](Tensor* self) { return or_none(self->grad_state ? self->grad_state->hooks : nullptr); },
        [](Tensor* self, PyObject* value) {
          replace(self->ensure_grad_state().hooks, value == Py_None ? nullptr : value);
        }),
    {"__dict__", PyObject_GenericGetDict, PyObject_GenericSetDict, nullptr, nullptr},
    {}};

PyMemberDef members[] = {
    {"__dictoffset__", T_PYSSIZET, offsetof(Tensor, dict), READONLY, nullptr},
    {"__weaklistoffset__", T_PYSSIZET, offsetof(Tensor, weak_references), READONLY, nullptr},
    {}};

PyObject* construct(PyTypeObject* type, PyObject* args, PyObject* kwargs) {
  static Imported from_arguments("new_tensor");
  return guarded([&] {
    Ref<Tensor> tensor = expect_tensor(call(from_arguments, args, or_none(kwargs)));
    return type == tensor_type ? Ref<>(std::move(tensor)) : as_subclass(tensor, type);
  });
}

int64_t length_of(const Tensor* self) {
  if (self->ndim == 0) fail(ErrorKind::Type, "len() of a 0-d tensor");
  return self->sizes[0];
}

// The bodies of the slots below.
PyMethodDef slot_methods[] = {
    method_entry<Tensor>("__len__", "The size of the first dim.",
                         [](Tensor* self) { return integer(length_of(self)); }),
    method_entry<Tensor>("__getitem__", "The elements that a key picks.",
                         [](Tensor* self, Arguments args) { return get_item(self, args[0]); }),
    method_entry<Tensor>("__setitem__", "Write to the elements that a key picks.",
                         [](Tensor* self, Arguments args) { set_item(self, args[0], args[1]); }),
    {}};

Py_ssize_t length(PyObject* self) {
  static constinit Member member("__len__");
  Py_ssize_t found = -1;
  guarded([&] {
    found = member.is_intercepted(self) ? to_int64(member.call(self).get())
                                        : length_of(as_tensor(self));
  });
  return found;
}

PyObject* subscript(PyObject* self, PyObject* key) {
  static constinit Member member("__getitem__");
  return guarded([&] {
    // The commonest keys cannot hold a tensor.
    const bool is_simple = PyLong_CheckExact(key) || PySlice_Check(key);
    if (member.is_intercepted(self, {&key, !is_simple})) return member.call(self, &key, 1);
    return get_item(as_tensor(self), key);
  });
}

int assign_subscript(PyObject* self, PyObject* key, PyObject* value) {
  static constinit Member member("__setitem__");
  return guarded([&] {
    if (!value) fail(ErrorKind::Type, "a tensor's elements cannot be deleted");
    PyObject* const args[] = {key, value};
    if (member.is_intercepted(self, args)) return void(member.call(self, args, 2));
    set_item(as_tensor(self), key, value);
  });
}

Py_hash_t hash(PyObject* self) { return reinterpret_cast<Py_hash_t>(self); }

// The members without their checks, by name.
Ref<> raw_members() {
  Ref<> table = own(PyDict_New());
  for (PyMethodDef* entry : {+methods, +slot_methods}) {
    for (; entry->ml_name; ++entry) {
      check(PyDict_SetItemString(table, entry->ml_name,
                                 own(PyDescr_NewMethod(tensor_type, entry)).get()));
    }
  }
  for (PyGetSetDef* entry = properties; entry->name; ++entry) {
    check(
        PyDict_SetItemString(table, entry->name, own(PyDescr_NewGetSet(tensor_type, entry)).get()));
  }
  return table;
}

}  // namespace

Ref<> as_subclass(Tensor* tensor, PyTypeObject* type) {
  if (!PyType_Check(type) || !PyType_IsSubtype(type, tensor_type)) {
    fail(ErrorKind::Type, "expected a subclass of Tensor");
  }
  static PyObject* const dispatch = PyUnicode_InternFromString("__torch_dispatch__");
  if (!tensor->storage->is_wrapper && _PyType_Lookup(type, dispatch)) {
    fail(ErrorKind::NotImplemented, type->tp_name, " defines __torch_dispatch__, which is ",
         "implemented only for instances from Tensor._make_wrapper_subclass()");
  }
  Node* history = current_grad_fn(tensor);
  Ref<Tensor> result = detached(tensor, type);
  result->base = new_reference(tensor->base);
  result->view_kind = tensor->view_kind;
  result->leaf_requires_grad = tensor->leaf_requires_grad;
  set_history(result, history, tensor->output_index);
  return result;
}

void add_tensor_type(PyObject* module) {
  static std::vector<PyGetSetDef> all_properties;
  for (PyGetSetDef* raw = properties; raw->name; ++raw)
    all_properties.push_back(checked_property(*raw));
  all_properties.insert(all_properties.end(), private_properties, std::end(private_properties));
  PyType_Slot slots[] = {
      slot(Py_tp_doc, const_cast<char*>("An array of numbers of one dtype.")),
      slot(Py_tp_new, construct),
      slot(Py_tp_dealloc, deallocate_tensor),
      slot(Py_tp_traverse, traverse_tensor),
      slot(Py_tp_clear, clear_tensor),
      slot(Py_tp_hash, hash),
      slot(Py_tp_methods, checked_methods<methods>(std::make_index_sequence<std::size(methods)>())),
      slot(Py_tp_getset, all_properties.data()),
      slot(Py_tp_members, members),
      slot(Py_mp_length, length),
      slot(Py_mp_subscript, subscript),
      slot(Py_mp_ass_subscript, assign_subscript),
      {}};
  tensor_type = add_type(module, "Tensor",
                         {"rushlight.Tensor", sizeof(Tensor), 0,
                          Py_TPFLAGS_DEFAULT | Py_TPFLAGS_BASETYPE | Py_TPFLAGS_HAVE_GC, slots});
  check(PyModule_AddObjectRef(module, "RAW_MEMBERS", raw_members().get()));
}

}  // namespace rl
