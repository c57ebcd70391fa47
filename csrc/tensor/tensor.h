// The tensor object: a view of a storage, and its place in the autograd graph.
#pragma once

#include "tensor/layout.h"
#include "tensor/storage.h"

namespace rl {

struct Node;
struct Tensor;

// Counts writes. A tensor shares it with its views, and with what detach() returns.
struct Version {
  uint32_t count;
  uint32_t holders;
};

// How a view came about. Only an ordinary one can have its history rewritten by a write.
enum class ViewKind : uint8_t { Ordinary, OneOfSeveral, WithoutGrad, FromFunction };

// What only leaves and watched tensors need.
struct GradState {
  PyObject* grad = nullptr;
  PyObject* hooks = nullptr;
  Node* accumulator = nullptr;  // not owned: the node owns the tensor, and clears this as it dies
};

// Which argument or allocation of the primitive being recorded a tensor is a view of.
// The recording's number is in the high bits; zero means none.
using Origin = uint32_t;

inline constexpr int kInlineDims = 4;

struct Tensor {
  PyObject ob_base;
  Storage* storage;
  int64_t offset;  // in elements
  int64_t numel;
  int64_t* sizes;    // the strides follow
  Version* version;  // null until the first write or the first sharer
  Tensor* base;      // the root that this is a view of
  Node* grad_fn;     // may be stale in a view: see current_grad_fn()
  GradState* grad_state;
  PyObject* dict;
  PyObject* weak_references;
  Origin origin;
  uint32_t view_version;  // the version at which a view's grad_fn was right
  uint32_t output_index;  // which output of grad_fn this is
  DType dtype;
  uint8_t ndim;
  ViewKind view_kind;
  bool contiguous : 1, conj : 1, neg : 1, inference : 1;
  bool leaf_requires_grad : 1;
  bool follows_base : 1;  // a view whose grad_fn leads to its base, not to a view that is a leaf
  bool persistent : 1;    // keeps its storage for life, so a recording may refer to it
  int64_t inline_dims[2 * kInlineDims];

  Dims strides() const { return {sizes + ndim, ndim}; }
  Dims shape() const { return {sizes, ndim}; }
  Geometry geometry() const { return {sizes, sizes + ndim, ndim}; }
  Device device() const { return storage->device; }
  int64_t byte_offset() const { return offset * itemsize(dtype); }
  uint32_t version_count() const { return version ? version->count : 0; }
  bool requires_grad() const {
    return leaf_requires_grad || grad_fn || (base && base->requires_grad());
  }
  GradState& ensure_grad_state() { return *(grad_state ? grad_state : grad_state = new GradState); }
};

extern PyTypeObject* tensor_type;

inline bool is_tensor(PyObject* object) {
  PyTypeObject* type = Py_TYPE(object);
  return type == tensor_type ||
         (PyType_HasFeature(type, Py_TPFLAGS_HEAPTYPE) && PyType_IsSubtype(type, tensor_type));
}
inline Tensor* as_tensor(PyObject* object) { return reinterpret_cast<Tensor*>(object); }
Tensor* expect_tensor(PyObject* object);
Ref<Tensor> expect_tensor(Ref<> object);

// A tensor over `storage`, which must hold it. `type` may be a subclass.
Ref<Tensor> wrap_storage(Storage* storage, DType dtype, int64_t offset, Geometry geometry,
                         PyTypeObject* type = tensor_type);
// Raises unless `storage` holds such a tensor.
void check_bounds(const Storage* storage, DType dtype, int64_t offset, Geometry geometry);
// A tensor fits its storage when it is made, so only one that has shrunk since needs the check.
inline void check_still_in_bounds(const Tensor* tensor) {
  if (!tensor->storage->shrunk) return;
  check_bounds(tensor->storage, tensor->dtype, tensor->offset, tensor->geometry());
}
// The bytes that a new tensor needs. Its strides must not be negative.
int64_t bytes_needed(DType dtype, Geometry geometry);
// Uninitialised.
Ref<Tensor> new_tensor(DType dtype, Device device, Geometry geometry);
// Other elements of `source`'s storage, with no link to its history or version.
Ref<Tensor> alias_of(const Tensor* source, int64_t offset, Geometry geometry,
                     PyTypeObject* type = tensor_type);
inline Ref<Tensor> alias_of(const Tensor* source) {
  return alias_of(source, source->offset, source->geometry());
}
Ref<Tensor> detached(Tensor* source, PyTypeObject* type = tensor_type);

void set_geometry(Tensor* tensor, int64_t offset, Geometry geometry);
// Makes `tensor` show the same elements as `source`.
void assign_data(Tensor* tensor, const Tensor* source);
void share_version(Tensor* tensor, Tensor* source);
void bump_version(Tensor* tensor);
// Another thread may give the tensor a new storage while this waits.
inline void settle(const Tensor* tensor) {
  for (Storage* settled = nullptr; settled != tensor->storage;) settle(settled = tensor->storage);
}
// The first element, for the host to read now.
const char* host_data(const Tensor* tensor);

void deallocate_tensor(Tensor* tensor);
int clear_tensor(Tensor* tensor);
int traverse_tensor(Tensor* tensor, visitproc visit, void* arg);

}  // namespace rl
