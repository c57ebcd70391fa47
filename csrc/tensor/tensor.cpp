// Makes, aliases and destroys tensor objects.
#include "tensor/tensor.h"

#include <cstddef>

namespace rl {

PyTypeObject* tensor_type;

namespace {

// Dead tensors, ready for reuse without a trip through the allocator and the collector's counts.
constexpr int kSpareLimit = 256;
Tensor* spare[kSpareLimit];
int spare_count = 0;

// The caller sets the storage and the geometry.
Tensor* blank_tensor(PyTypeObject* type) {
  Tensor* tensor;
  if (type == tensor_type && spare_count > 0) {
    tensor = spare[--spare_count];
    // It died with its references cleared. Zeroing them too would take a slow string instruction.
    tensor->version = nullptr;
    tensor->grad_state = nullptr;
    constexpr size_t kFirst = offsetof(Tensor, origin), kLast = offsetof(Tensor, inline_dims);
    std::memset(reinterpret_cast<char*>(tensor) + kFirst, 0, kLast - kFirst);
    PyObject_Init(as_object(tensor), type);
    PyObject_GC_Track(tensor);
  } else {
    // A collection here could run code that changes the geometry the caller is holding.
    const bool collecting = PyGC_Disable();
    tensor = as_tensor(type->tp_alloc(type, 0));
    if (collecting) PyGC_Enable();
    if (!tensor) throw PythonError{};
  }
  tensor->sizes = tensor->inline_dims;
  return tensor;
}

Version* ensure_version(Tensor* tensor) {
  if (!tensor->version) {
    tensor->version = static_cast<Version*>(PyMem_Malloc(sizeof(Version)));
    if (!tensor->version) throw std::bad_alloc();
    *tensor->version = {0, 1};
  }
  return tensor->version;
}

void drop_version(Tensor* tensor) {
  if (tensor->version && --tensor->version->holders == 0) PyMem_Free(tensor->version);
}

}  // namespace

Tensor* expect_tensor(PyObject* object) {
  if (!is_tensor(object))
    fail(ErrorKind::Type, "expected a Tensor, not ", Py_TYPE(object)->tp_name);
  return as_tensor(object);
}

Ref<Tensor> expect_tensor(Ref<> object) { return share(expect_tensor(object.get())); }

void set_geometry(Tensor* tensor, int64_t offset, Geometry geometry) {
  const int ndim = geometry.ndim;
  int64_t* dims = ndim <= kInlineDims ? tensor->inline_dims : new int64_t[2 * ndim];
  int64_t numel = 1;
  bool contiguous = true;
  for (int dim = ndim - 1; dim >= 0; --dim) {
    const int64_t size = geometry.sizes[dim], stride = geometry.strides[dim];
    dims[dim] = size;
    dims[ndim + dim] = stride;
    contiguous &= size == 1 || stride == numel;
    numel *= size;
  }
  if (tensor->sizes != tensor->inline_dims) delete[] tensor->sizes;
  tensor->sizes = dims;
  tensor->ndim = uint8_t(ndim);
  tensor->offset = offset;
  tensor->numel = numel;
  tensor->contiguous = contiguous || numel == 0;
}

Ref<Tensor> wrap_storage(Storage* storage, DType dtype, int64_t offset, Geometry geometry,
                         PyTypeObject* type) {
  Ref<Tensor> tensor(blank_tensor(type));
  tensor->storage = new_reference(storage);
  tensor->dtype = dtype;
  tensor->inference = thread_state.inference;
  set_geometry(tensor, offset, geometry);
  return tensor;
}

void check_bounds(const Storage* storage, DType dtype, int64_t offset, Geometry geometry) {
  if (storage->is_wrapper) {
    fail(ErrorKind::NotImplemented, "the tensor is a wrapper of ",
         Py_TYPE(items(storage->owner)[0])->tp_name, ", and has no data of its own");
  }
  const bool empty = checked_numel(geometry.shape()) == 0;
  if (empty && offset >= 0) return;
  if (storage->fate == Fate::Lost)
    fail(ErrorKind::Runtime,
         "the tensor has no data, since its compiled computation failed or was interrupted");
  const Reach reach = empty ? Reach{0, 0} : reach_of(geometry);
  const int64_t capacity = storage->nbytes / itemsize(dtype);
  if (offset < 0 || offset + reach.low < 0 || reach.high >= capacity - offset) {
    fail(ErrorKind::Runtime, "the size ", text_of(geometry.shape()), " with strides ",
         text_of(geometry.stride_list()), " at offset ", offset,
         " is out of bounds for a storage of ", capacity, " elements");
  }
}

int64_t bytes_needed(DType dtype, Geometry geometry) {
  if (checked_numel(geometry.shape()) == 0) return 0;
  const Reach reach = reach_of(geometry);
  if (reach.low < 0) {
    fail(ErrorKind::Runtime, "a new tensor cannot have the negative strides ",
         text_of(geometry.stride_list()));
  }
  int64_t nbytes;
  if (__builtin_mul_overflow(uint64_t(reach.high) + 1, itemsize(dtype), &nbytes)) {
    fail(ErrorKind::Runtime, "the bytes of the size ", text_of(geometry.shape()),
         " overflow 64 bits");
  }
  return nbytes;
}

Ref<Tensor> new_tensor(DType dtype, Device device, Geometry geometry) {
  const Ref<Storage> storage = new_storage(bytes_needed(dtype, geometry), device);
  return wrap_storage(storage, dtype, 0, geometry);
}

Ref<Tensor> alias_of(const Tensor* source, int64_t offset, Geometry geometry, PyTypeObject* type) {
  Ref<Tensor> alias = wrap_storage(source->storage, source->dtype, offset, geometry, type);
  alias->conj = source->conj;
  alias->neg = source->neg;
  alias->inference = source->inference;
  alias->origin = source->origin;
  return alias;
}

Ref<Tensor> detached(Tensor* source, PyTypeObject* type) {
  Ref<Tensor> alias = alias_of(source, source->offset, source->geometry(), type);
  share_version(alias, source);
  return alias;
}

void assign_data(Tensor* tensor, const Tensor* source) {
  if (tensor == source) return;
  set_geometry(tensor, source->offset, source->geometry());
  tensor->dtype = source->dtype;
  tensor->conj = source->conj;
  tensor->neg = source->neg;
  tensor->origin = source->origin;
  replace(tensor->storage, source->storage);
}

void share_version(Tensor* tensor, Tensor* source) {
  Version* version = ensure_version(source);
  ++version->holders;
  drop_version(tensor);
  tensor->version = version;
}

void bump_version(Tensor* tensor) { ++ensure_version(tensor)->count; }

const char* host_data(const Tensor* tensor) {
  if (tensor->storage->fate != Fate::Ready) settle(tensor);
  if (tensor->device() != Device::Cpu) {
    fail(ErrorKind::NotImplemented, "a meta tensor has no data to read");
  }
  check_still_in_bounds(tensor);
  abandon_recording();
  return tensor->storage->data + tensor->byte_offset();
}

int traverse_tensor(Tensor* tensor, visitproc visit, void* arg) {
  Py_VISIT(Py_TYPE(tensor));
  Py_VISIT(tensor->base);
  Py_VISIT(tensor->grad_fn);
  Py_VISIT(tensor->dict);
  if (tensor->grad_state) {
    Py_VISIT(tensor->grad_state->grad);
    Py_VISIT(tensor->grad_state->hooks);
  }
  return 0;
}

int clear_tensor(Tensor* tensor) {
  Py_CLEAR(tensor->base);
  Py_CLEAR(tensor->grad_fn);
  Py_CLEAR(tensor->dict);
  if (tensor->grad_state) {
    if (PyObject* grad = std::exchange(tensor->grad_state->grad, nullptr))
      destroy_in_turn(grad, Py_DecRef);
    Py_CLEAR(tensor->grad_state->hooks);
  }
  return 0;
}

void deallocate_tensor(Tensor* tensor) {
  PyObject_GC_UnTrack(tensor);
  if (tensor->weak_references) PyObject_ClearWeakRefs(as_object(tensor));
  clear_tensor(tensor);
  delete tensor->grad_state;
  drop_version(tensor);
  Py_XDECREF(tensor->storage);
  if (tensor->sizes != tensor->inline_dims) delete[] tensor->sizes;
  PyTypeObject* type = Py_TYPE(tensor);
  if (type == tensor_type && spare_count < kSpareLimit) {
    spare[spare_count++] = tensor;
  } else {
    type->tp_free(tensor);
  }
  Py_DECREF(type);
}

}  // namespace rl
