// What operators' bodies are written with: allocation, restriding, launches and dtype rules.
#include <sys/mman.h>
#include <unistd.h>

#include "dispatch/accelerator.h"
#include "dispatch/launch.h"
#include "dispatch/plans.h"
#include "dispatch/promotion.h"
#include "dispatch/recording.h"
#include "dispatch/writes.h"
#include "python/module.h"
#include "tensor/constants.h"
#include "tensor/numbers.h"

namespace rl {
namespace {

Ref<> new_empty(Arguments args) {
  Layout layout;
  layout.parse(args[0], args.optional(3));
  return allocate_tensor(expect_dtype(args[1]), expect_device(args[2]), layout);
}

Ref<> reduced_dims(Arguments args) {
  const int ndim = int(to_int64(args[1]));
  if (!args.flag(0)) return make_tuple(ndim, integer);
  return tuple_of(ndim ? wrap_dims(args[0], ndim).shape() : wrap_dims(args[0], 0).shape().first(0));
}

// Whether `view` stays within the bytes that `source` spans, and so is in bounds wherever that is.
bool is_within(const Tensor* view, const Tensor* source) {
  if (view->numel == 0) return true;
  if (source->numel == 0) return false;
  const Reach inner = reach_of(view->geometry()), outer = reach_of(source->geometry());
  const int inner_size = itemsize(view->dtype), outer_size = itemsize(source->dtype);
  return (view->offset + inner.low) * inner_size >= (source->offset + outer.low) * outer_size &&
         (view->offset + inner.high + 1) * inner_size <=
             (source->offset + outer.high + 1) * outer_size;
}

Ref<> restride(Arguments args) {
  Layout layout;
  layout.parse(args[1], args.optional(2));
  const int64_t shift = args.optional(3) ? to_int64(args[3]) : 0;
  const Tensor* source = expect_tensor(args[0]);
  const DType dtype = args.optional(4) ? expect_dtype(args[4]) : source->dtype;
  if (source->byte_offset() % itemsize(dtype) != 0) {
    fail(ErrorKind::Runtime, "the storage offset ", source->offset, " of a torch.",
         name_of(source->dtype), " tensor is not a whole number of torch.", name_of(dtype),
         " elements");
  }
  int64_t offset;
  if (__builtin_add_overflow(source->byte_offset() / itemsize(dtype), shift, &offset) ||
      offset > INT64_MAX / kMaxItemsize) {
    fail(ErrorKind::Runtime, "the storage offset ", shift, " overflows 64 bits");
  }
  if (checked_numel(layout.shape()) == 0) offset = std::max<int64_t>(offset, 0);
  check_bounds(source->storage, dtype, offset, layout);
  Ref<Tensor> view = alias_of(source, offset, layout);
  view->dtype = dtype;
  view->conj &= is_complex(dtype);
  // A replay checks neither the offset nor the bounds.
  if (itemsize(dtype) > itemsize(source->dtype) || !is_within(view, source)) abandon_recording();
  return view;
}

Ref<> with_bits(Arguments args) {
  const bool conj = args.flag(1), neg = args.flag(2);
  Ref<Tensor> view = alias_of(expect_tensor(args[0]));
  view->conj = conj && is_complex(view->dtype);
  view->neg = neg;
  return view;
}

Ref<> strides_following(Arguments args) {
  Layout layout;
  const Tensor* tensor = expect_tensor(args[0]);
  const Geometry geometry = tensor->geometry();
  const bool is_forward =
      std::ranges::all_of(tensor->strides(), [](int64_t stride) { return stride >= 0; });
  if (is_forward && is_dense(geometry)) return tuple_of(tensor->strides());
  layout.set_shape(tensor->shape());
  follow_inputs(layout, {&geometry, 1});
  return tuple_of({layout.strides, tensor->ndim});
}

Ref<> broadcast_shapes(Arguments args) {
  Layout result, shape;
  for (Py_ssize_t i = 0; i < args.count; ++i) {
    shape.parse(args[i], args[i]);  // any strides will do, and true ones might overflow
    broadcast_into(result, shape.shape());
  }
  return tuple_of(result.shape(), size_class);
}

Ref<> result_type(Arguments args) {
  Promotion promotion;
  for (PyObject* operand : std::span(args.values, args.count)) {
    if (is_tensor(operand)) {
      const Tensor* tensor = as_tensor(operand);
      promotion.add(tensor->dtype, tensor->ndim ? Promotion::kWithDims : Promotion::kZeroDim);
    } else {
      promotion.add(natural_dtype(to_scalar(operand)), Promotion::kNumber);
    }
  }
  return share(dtype_object(promotion.result()));
}

// A tensor over an exporter's memory, with its shape and strides.
Ref<> from_buffer(Arguments args) {
  const Ref<> memory = own(PyMemoryView_FromObject(args[0]));
  const Py_buffer& buffer = *PyMemoryView_GET_BUFFER(memory.get());
  const DType dtype = expect_dtype(args[1]);
  const int size = itemsize(dtype);
  if (buffer.itemsize != size || buffer.suboffsets) {
    fail(ErrorKind::Value, "the buffer does not hold torch.", name_of(dtype), " elements");
  }
  Layout layout;
  for (int dim = 0; dim < buffer.ndim; ++dim) {
    if (buffer.strides[dim] % size != 0 && buffer.shape[dim] > 1) {
      fail(ErrorKind::Value, "the stride of ", buffer.strides[dim],
           " bytes is not a multiple of the ", size, "-byte element; copy the array first");
    }
    layout.push_back(buffer.shape[dim], buffer.strides[dim] / size);
  }
  return borrow_tensor(static_cast<char*>(buffer.buf), dtype, layout, memory, buffer.readonly);
}

// An array over a tensor's memory, given (numpy.ndarray, its dtype). NumPy checks the bounds.
Ref<> as_array(Arguments args) {
  const Tensor* tensor = expect_tensor(args[0]);
  PyObject *ndarray, *dtype;
  if (!PyArg_UnpackTuple(args[1], "as_array", 2, 2, &ndarray, &dtype)) throw PythonError{};
  if (tensor->conj || tensor->neg) {
    fail(ErrorKind::Runtime, "numpy(): the tensor has a lazy bit set; use tensor.resolve_",
         tensor->conj ? "conj" : "neg", "().numpy()");
  }
  if (tensor->device() != Device::Cpu) {
    fail(ErrorKind::Type, "numpy(): NumPy cannot hold a tensor on ", text_of(tensor->device()),
         "; use tensor.cpu().numpy()");
  }
  Layout bytes;
  for (int dim = 0; dim < tensor->ndim; ++dim) {
    bytes.push_back(tensor->sizes[dim], tensor->strides()[dim] * itemsize(tensor->dtype));
  }
  if (tensor->storage->is_wrapper) check_still_in_bounds(tensor);  // which refuses it
  const Ref<Storage> storage = share(tensor->storage);
  const Ref<> offset = integer(tensor->byte_offset()), shape = tuple_of(bytes.shape());
  if (std::ranges::count(bytes.shape(), 0)) return call(ndarray, shape, dtype);
  return call(ndarray, shape, dtype, storage, offset,
              tuple_of({bytes.strides, size_t(bytes.ndim)}));
}

// Whether nothing but `holder` can see the tensor at holder[index], or its memory.
Ref<> is_unshared(Arguments args) {
  if (!PyList_Check(args[0])) fail(ErrorKind::Type, "expected a list");
  PyObject* item = PyList_GetItem(args[0], to_int64(args[1]));
  if (!item) throw PythonError{};
  const Tensor* tensor = expect_tensor(item);
  const Tensor* base = tensor->base;
  const bool base_is_private = base && Py_REFCNT(base) == 1 && base->storage == tensor->storage;
  return boolean(Py_REFCNT(tensor) == 1 && Py_TYPE(tensor) == tensor_type &&
                 !tensor->storage->borrowed && Py_REFCNT(tensor->storage) == 1 + base_is_private &&
                 !tensor->conj && !tensor->neg && is_dense(tensor->geometry()));
}

// A hint that a tensor over a mapped file will not be read soon. No byte is lost.
void page_out([[maybe_unused]] const Tensor* tensor) {
#ifdef MADV_PAGEOUT
  const Storage* storage = tensor->storage;
  if (!storage->borrowed || storage->shrunk || tensor->device() != Device::Cpu ||
      !tensor->contiguous)
    return;
  const auto page = uintptr_t(sysconf(_SC_PAGESIZE));
  const auto start = reinterpret_cast<uintptr_t>(storage->data + tensor->byte_offset());
  const uintptr_t first = start / page * page,
                  end = start + tensor->numel * itemsize(tensor->dtype);
  madvise(reinterpret_cast<void*>(first), end - first, MADV_PAGEOUT);
#endif
}

PyMethodDef functions[] = {
    function_entry(
        "suggested_format",
        [](Arguments args) { return integer(suggested_format(expect_tensor(args[0]))); }),
    function_entry("page_out", [](Arguments args) { page_out(expect_tensor(args[0])); }),
    function_entry("wrap_dim",
                   [](Arguments args) {
                     return integer(wrap_dim(to_int64(args[0]), int(to_int64(args[1]))));
                   }),
    function_entry("wrap_dims",
                   [](Arguments args) {
                     return tuple_of(wrap_dims(args[0], int(to_int64(args[1]))).shape());
                   }),
    function_entry<reduced_dims>("reduced_dims"),
    function_entry<new_empty>("new_empty"),
    function_entry<restride>("restride"),
    function_entry<with_bits>("with_bits"),
    function_entry<launch_by_name>("launch"),
    function_entry<launch_copy>("launch_copy"),
    function_entry<launch_reduction>("launch_reduction"),
    function_entry<kernel_words>("kernel_words"),
    function_entry("exchange_owner",
                   [](Arguments args) {
                     Storage* storage = expect_storage(args[0]);
                     Ref<> old = or_none(storage->owner);
                     replace(storage->owner, args[1]);
                     return old;
                   }),
    function_entry("storage_bytes",
                   [](Arguments args) {
                     Usage& usage = device_usage[int(expect_device(args[0]))];
                     if (args.flag(1)) usage.peak = usage.now;
                     return tuple_of({{usage.now, usage.peak}});
                   }),
    function_entry("abandon_recording", [](Arguments) { abandon_recording(); }),
    function_entry("forget_recordings", [](Arguments) { RecordingCache::clear(); }),
    function_entry<strides_following>("strides_following"),
    function_entry<broadcast_shapes>("broadcast_shapes"),
    function_entry<result_type>("result_type"),
    function_entry<from_buffer>("from_buffer"),
    function_entry<as_array>("as_array"),
    function_entry<is_unshared>("is_unshared"),
    function_entry(
        "is_dense",
        [](Arguments args) { return boolean(is_dense(expect_tensor(args[0])->geometry())); }),
    function_entry("promote_types",
                   [](Arguments args) {
                     return share(
                         dtype_object(promote_types(expect_dtype(args[0]), expect_dtype(args[1]))));
                   }),
    function_entry("check_fits",
                   [](Arguments args) { check_fits(to_scalar(args[0]), expect_dtype(args[1])); }),
    function_entry("from_list",
                   [](Arguments args) {
                     const DType dtype = args.optional(1) ? expect_dtype(args[1]) : DType{};
                     return from_list(args[0], args.optional(1) ? &dtype : nullptr);
                   }),
    function_entry("from_storage",
                   [](Arguments args) {
                     Storage* storage = expect_storage(args[0]);
                     const int64_t size = 0, stride = 1;
                     return wrap_storage(storage, expect_dtype(args[1]), 0, {&size, &stride, 1});
                   }),
    function_entry(
        "assign_data",
        [](Arguments args) { assign_data(expect_tensor(args[0]), expect_tensor(args[1])); }),
    function_entry("resize",
                   [](Arguments args) {
                     Layout layout;
                     layout.parse(args[1], args.optional(2));
                     (args.flag(3) ? resize_out : resize)(expect_tensor(args[0]), layout);
                   }),
    function_entry("make_persistent",
                   [](Arguments args) {
                     Tensor* tensor = expect_tensor(args[0]);
                     tensor->persistent = true;
                     tensor->inference = tensor->storage->resizable = false;
                     return share(tensor);
                   }),
    function_entry("as_subclass",
                   [](Arguments args) {
                     return as_subclass(expect_tensor(args[0]),
                                        reinterpret_cast<PyTypeObject*>(args[1]));
                   }),
    {}};

}  // namespace

Ref<Tensor> borrow_tensor(char* first, DType dtype, Geometry geometry, PyObject* owner,
                          bool read_only) {
  const Reach reach = checked_numel(geometry.shape()) == 0 ? Reach{0, -1} : reach_of(geometry);
  const int size = itemsize(dtype);
  const Ref<Storage> storage = borrow_storage(
      first + reach.low * size, (reach.high - reach.low + 1) * size, owner, read_only);
  return wrap_storage(storage, dtype, -reach.low, geometry);
}

void add_tensor_functions(PyObject* module) { check(PyModule_AddFunctions(module, functions)); }

}  // namespace rl
