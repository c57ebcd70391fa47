// Makes wrappers, and looks into them.
#include "dispatch/wrappers.h"

#include "tensor/constants.h"
#include "tensor/entries.h"

namespace rl {
namespace {

// A wrapper's storage has these as its owner.
enum { kLayer, kPayload, kLike };

PyObject* part_of(const Tensor* wrapper, int part) { return items(wrapper->storage->owner)[part]; }

Ref<Tensor> over(Storage* storage, const Tensor* like, int dropped = 0) {
  const Geometry whole = like->geometry();
  Ref<Tensor> tensor =
      wrap_storage(storage, like->dtype, like->offset,
                   {whole.sizes + dropped, whole.strides + dropped, whole.ndim - dropped});
  tensor->conj = like->conj;
  tensor->neg = like->neg;
  return tensor;
}

Ref<> wrap(Arguments args) {
  Ref<Tensor> wrapper = new_wrapper(args[1], args[2], expect_tensor(args[0]));
  if (args.optional(3)) wrapper->storage->device = expect_device(args[3]);
  return wrapper;
}

Ref<> wrap_each(Arguments args) {
  const int dropped = manner_of(args[0]) & kBatches ? 1 : 0;
  return map_tensors(args[1], [&](Tensor* tensor) -> Ref<> {
    if (tensor->ndim < dropped) fail(ErrorKind::Runtime, "a batch needs a dim");
    return new_wrapper(args[0], as_object(tensor), tensor, dropped);
  });
}

Ref<> payloads(Arguments args) {
  return map_tensors(args[1], [&](Tensor* tensor) {
    const bool is_own = layer_of(as_object(tensor)) == args[0];
    return share(is_own ? part_of(tensor, kPayload) : as_object(tensor));
  });
}

PyMethodDef functions[] = {
    function_entry<wrap>("wrap"),
    function_entry<wrap_each>("wrap_each"),
    function_entry<payloads>("payloads"),
    function_entry("unwrap",
                   [](Arguments args) {
                     return layer_of(args[0]) ? share(as_tensor(args[0])->storage->owner) : none();
                   }),
    function_entry("outlived", [](Arguments args) { return without_outlived(args[0]); }),
    function_entry("is_batched",
                   [](Arguments args) {
                     return boolean(is_tensor(args[0]) && is_batched(as_tensor(args[0])));
                   }),
    function_entry("shares_memory",
                   [](Arguments args) {
                     return boolean(memory_of(expect_tensor(args[0])) ==
                                    memory_of(expect_tensor(args[1])));
                   }),
    {}};

}  // namespace

uint8_t manner_of(PyObject* layer) {
  static PyObject* const name = PyUnicode_InternFromString("manner");
  return uint8_t(to_int64(own(PyObject_GetAttr(layer, name)).get()));
}

Ref<Tensor> new_wrapper(PyObject* layer, PyObject* payload, Tensor* like, int dropped) {
  // Every way to its bytes checks the bounds of a storage that has shrunk, and is refused there.
  const Ref<Storage> storage = new_storage(0, Device::Meta);
  storage->owner = pack_tuple(layer, payload, alias_of(like)).release();
  storage->device = like->device();
  storage->is_wrapper = storage->shrunk = storage->borrowed = interception_used = true;
  storage->resizable = false;
  Ref<Tensor> wrapper = over(storage, like, dropped);
  share_version(wrapper, like);
  return wrapper;
}

const Storage* memory_of(const Tensor* tensor) {
  while (tensor->storage->is_wrapper) tensor = as_tensor(part_of(tensor, kLike));
  return tensor->storage;
}

bool is_batched(const Tensor* tensor) {
  for (; tensor->storage->is_wrapper; tensor = as_tensor(part_of(tensor, kLike))) {
    if (manner_of(part_of(tensor, kLayer)) & kBatches) return true;
  }
  return false;
}

Ref<Tensor> outlived(Tensor* tensor) {
  static PyObject* const is_over = PyUnicode_InternFromString("is_over");
  static PyObject* const name = PyUnicode_InternFromString("outlived");
  Ref<Tensor> found;
  while (const Ref<> layer = share(layer_of(as_object(tensor)))) {
    if (own(PyObject_GetAttr(layer, is_over)) != Py_True) break;
    tensor = found = expect_tensor(call(own(PyObject_GetAttr(layer, name)).get(), tensor));
  }
  return found;
}

Ref<> without_outlived(PyObject* value) {
  if (!interception_used) return share(value);
  return map_tensors(value, [](Tensor* tensor) -> Ref<> {
    Ref<Tensor> content = outlived(tensor);
    return content ? std::move(content) : share(tensor);
  });
}

Ref<Tensor> without_data(const Tensor* tensor) {
  constexpr int64_t kRoomForAnyView = INT64_MAX / 4;
  return over(new_storage(kRoomForAnyView, Device::Meta), tensor);
}

void add_wrapper_functions(PyObject* module) { check(PyModule_AddFunctions(module, functions)); }

}  // namespace rl
