// DLPack's capsules. rushlight/utils/dlpack.py decides what may be shared.
#include <memory>

#include "python/module.h"
#include "tensor/constants.h"

namespace rl {
namespace {

// The layouts that the DLPack standard fixes.
struct ElementType {
  uint8_t code, bits;
  uint16_t lanes;
  bool operator==(const ElementType&) const = default;
};
struct Description {
  char* data;
  int32_t device_kind, device_index, ndim;
  ElementType type;
  int64_t *sizes, *strides;
  uint64_t byte_offset;
};
struct Unversioned {
  static constexpr const char *kName = "dltensor", *kUsedName = "used_dltensor";
  Description tensor;
  void* context;
  void (*release)(Unversioned*);
};
struct Versioned {
  static constexpr const char *kName = "dltensor_versioned", *kUsedName = "used_dltensor_versioned";
  uint32_t major, minor;
  void* context;
  void (*release)(Versioned*);
  uint64_t flags;
  Description tensor;
};
constexpr uint64_t kReadOnly = 1, kCopied = 2;

ElementType element_type(DType dtype) {
  // In the order of DType.
  constexpr uint8_t kCodes[kDTypeCount] = {6, 1, 0, 0, 0, 0, 1, 1, 1, 2, 4, 2, 2, 5, 5, 5, 10, 12};
  return {kCodes[int(dtype)], uint8_t(8 * itemsize(dtype)), 1};
}

template <class Managed>
Ref<> to_capsule(Ref<Tensor> tensor, int32_t kind, int32_t index, uint64_t flags) {
  auto managed = std::make_unique<Managed>();
  settle(tensor);
  tensor->storage->resizable = false;
  managed->tensor = {tensor->storage->data + tensor->byte_offset(),
                     kind,
                     index,
                     tensor->ndim,
                     element_type(tensor->dtype),
                     tensor->sizes,
                     tensor->sizes + tensor->ndim,
                     0};
  if constexpr (std::is_same_v<Managed, Versioned>) managed->major = 1, managed->flags = flags;
  managed->context = tensor.get();
  managed->release = [](Managed* self) {
    if (Py_IsInitialized()) {  // the consumer may call from any thread, and at any time
      const PyGILState_STATE state = PyGILState_Ensure();
      Py_DECREF(static_cast<PyObject*>(self->context));
      PyGILState_Release(state);
    }
    delete self;
  };
  Ref<> capsule = own(PyCapsule_New(managed.get(), Managed::kName, [](PyObject* self) {
    if (!PyCapsule_IsValid(self, Managed::kName)) return;  // a consumer has renamed it
    auto* unused = static_cast<Managed*>(PyCapsule_GetPointer(self, Managed::kName));
    unused->release(unused);
  }));
  managed.release(), tensor.release();
  return capsule;
}

template <class Managed>
Ref<> from_capsule(PyObject* capsule, PyObject* device_at) {
  auto* managed = static_cast<Managed*>(PyCapsule_GetPointer(capsule, Managed::kName));
  bool read_only = false;
  if constexpr (std::is_same_v<Managed, Versioned>) {
    if (managed->major != 1) fail(ErrorKind::Runtime, "DLPack ", managed->major, " is unknown");
    read_only = managed->flags & kReadOnly;
  }
  check(PyCapsule_SetName(capsule, Managed::kUsedName));
  const Ref<> owner = own(PyCapsule_New(managed, nullptr, [](PyObject* self) {
    auto* held = static_cast<Managed*>(PyCapsule_GetPointer(self, nullptr));
    if (held->release) held->release(held);
  }));
  const Description& source = managed->tensor;
  const Device device =
      expect_device(call(device_at, integer(source.device_kind), integer(source.device_index)));
  int code = 0;
  while (code < kDTypeCount && element_type(DType(code)) != source.type) ++code;
  if (code == kDTypeCount) {
    fail(ErrorKind::Runtime, "from_dlpack(): there is no dtype for DLPack's code ",
         int(source.type.code), " with ", int(source.type.bits), " bits");
  }
  Layout layout;
  for (int dim = 0; dim < source.ndim; ++dim) {
    layout.push_back(source.sizes[dim], source.strides ? source.strides[dim] : 0);
  }
  if (!source.strides) layout.make_contiguous();
  Ref<Tensor> tensor =
      borrow_tensor(source.data + source.byte_offset, DType(code), layout, owner, read_only);
  tensor->storage->device = device;
  return tensor;
}

// Arguments: tensor, device kind, device index, versioned, copied.
Ref<> export_tensor(Arguments args) {
  const auto kind = int32_t(to_int64(args[1])), index = int32_t(to_int64(args[2]));
  const auto make = args.flag(3) ? to_capsule<Versioned> : to_capsule<Unversioned>;
  const Tensor* tensor = expect_tensor(args[0]);
  const uint64_t flags =
      (args.flag(4) ? kCopied : 0) | (tensor->storage->read_only ? kReadOnly : 0);
  check_still_in_bounds(tensor);
  return make(alias_of(tensor), kind, index, flags);
}

Ref<> import_tensor(Arguments args) {
  PyObject *capsule = args[0], *device_at = args[1];
  if (PyCapsule_IsValid(capsule, Versioned::kName))
    return from_capsule<Versioned>(capsule, device_at);
  if (PyCapsule_IsValid(capsule, Unversioned::kName))
    return from_capsule<Unversioned>(capsule, device_at);
  fail(ErrorKind::Runtime, "from_dlpack(): expected an object with __dlpack__, or a ",
       "capsule that has not been used, but got a ", Py_TYPE(capsule)->tp_name);
}

PyMethodDef functions[] = {
    function_entry<export_tensor>("to_capsule"), function_entry<import_tensor>("from_capsule"), {}};

}  // namespace

void add_dlpack_functions(PyObject* module) { check(PyModule_AddFunctions(module, functions)); }

}  // namespace rl
