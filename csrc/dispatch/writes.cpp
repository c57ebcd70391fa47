// Checks a write against autograd's rules, and against overlap with its inputs.
#include "dispatch/writes.h"

#include "autograd/history.h"
#include "dispatch/launch.h"

namespace rl {
namespace {

struct Bytes {
  const char *begin, *end;
};

Bytes bytes_of(const Tensor* tensor) {
  const Reach reach =
      tensor->contiguous ? Reach{0, tensor->numel - 1} : reach_of(tensor->geometry());
  const char* first = tensor->storage->data + tensor->byte_offset();
  const int size = itemsize(tensor->dtype);
  return {first + reach.low * size, first + (reach.high + 1) * size};
}

[[noreturn]] void refuse_overlap() {
  fail(ErrorKind::Runtime,
       "an input and the tensor being written overlap: some of their elements refer to a single "
       "memory location. clone() the input first");
}

}  // namespace

void check_write_allowed(Tensor* target, bool recording) {
  if (target->inference && !thread_state.inference) {
    fail(ErrorKind::Runtime,
         "an inference tensor cannot be written in place outside inference mode; clone() it first");
  }
  if (!recording) return;
  if (target->base) {
    check_view_is_ordinary(target, "is being written in place");
    if (target->requires_grad() && !target->base->grad_fn) {
      fail(ErrorKind::Runtime,
           "a view of a leaf Variable that requires grad is being used in an in-place operation; "
           "write under torch.no_grad(), or clone() it first");
    }
  }
  if (target->leaf_requires_grad && !target->grad_fn) {
    fail(ErrorKind::Runtime,
         "a leaf Variable that requires grad is being used in an in-place operation; write under "
         "torch.no_grad(), or clone() it first");
  }
}

void make_writable(Tensor* target, bool allow_expanded) {
  for (int dim = 0; !target->contiguous && !allow_expanded && dim < target->ndim; ++dim) {
    if (target->strides()[dim] == 0 && target->sizes[dim] > 1) {
      fail(ErrorKind::Runtime, "more than one element of the written-to tensor refers to a single ",
           "memory location (dim ", dim, " of ", text_of(target->shape()),
           " is expanded); clone() it first");
    }
  }
  if (target->storage->read_only) copy_read_only(target->storage);
}

Overlap check_overlap(const Tensor* target, const Tensor* input, bool disjoint) {
  if (disjoint && target == input) refuse_overlap();  // even if empty: it may yet be resized
  const bool same_storage = target->storage == input->storage;
  if (target->storage->is_wrapper || input->storage->is_wrapper) return Overlap::None;
  // Two storages can share memory only if one borrows it.
  if (!same_storage && !target->storage->borrowed && !input->storage->borrowed)
    return Overlap::None;
  if (target->numel == 0 || input->numel == 0 || target->device() == Device::Meta)
    return Overlap::None;
  const Bytes written = bytes_of(target), read = bytes_of(input);
  if (written.end <= read.begin || read.end <= written.begin) return Overlap::None;
  const bool same_elements = written.begin == read.begin && written.end == read.end &&
                             same_dims(target->strides(), input->strides());
  const bool certain = target == input || (same_storage && is_dense(target->geometry()) &&
                                           is_dense(input->geometry()));
  if (certain && (disjoint || !same_elements)) refuse_overlap();
  const bool identical = same_elements && same_dims(target->shape(), input->shape()) &&
                         itemsize(target->dtype) == itemsize(input->dtype);
  return identical ? Overlap::Identical : Overlap::Possible;
}

void protect_inputs(Call& call, const Tensor* target, int first, bool elementwise) {
  const bool disjoint = call.declaration.has(kDisjoint);
  const auto is_at_risk = [&](const Tensor* input) {
    if (call.declaration.has(kOverlapOk) && input->storage == target->storage) return true;
    const Overlap overlap = check_overlap(target, input, disjoint);
    return overlap == Overlap::Possible || (overlap == Overlap::Identical && !elementwise);
  };
  bool any_at_risk = false;
  call.for_each_tensor(
      [&](Tensor* input, int index) { any_at_risk |= index >= first && is_at_risk(input); });
  if (!any_at_risk) return;
  call.change_tensors(first, [&](Tensor* input) {
    return is_at_risk(input) ? copy_with_history(input) : Ref<Tensor>();
  });
}

std::span<PyObject*> check_out(Call& call) {
  if (PyList_Check(call.out)) call.out = call.hold(own(PyList_AsTuple(call.out)));
  const auto outs = PyTuple_Check(call.out) ? items(call.out) : std::span(&call.out, 1);
  if (outs.empty() || !std::ranges::all_of(outs, is_tensor)) {
    fail(ErrorKind::Type, "argument 'out' must be a Tensor or a tuple of them, not ",
         Py_TYPE(call.out)->tp_name);
  }
  const Kind kind = call.declaration.kind;
  bool wants_grad =
      requires_grad(call) && (call.declaration.differentiable || kind == Kind::Composite);
  for (PyObject* out : outs) {
    check_write_allowed(as_tensor(out), false);
    wants_grad |= thread_state.grad_enabled && as_tensor(out)->requires_grad();
  }
  if (wants_grad) {
    fail(ErrorKind::Runtime,
         "out= does not support automatic differentiation, but an argument requires grad");
  }
  return outs;
}

void resize(Tensor* tensor, Geometry geometry) {
  // Nothing bounds the offset of an empty tensor, so even its count of bytes may overflow.
  int64_t needed = bytes_needed(tensor->dtype, geometry), before;
  if (needed > 0 && (__builtin_mul_overflow(tensor->offset, itemsize(tensor->dtype), &before) ||
                     __builtin_add_overflow(needed, before, &needed))) {
    fail(ErrorKind::Runtime, "the size ", text_of(geometry.shape()), " at offset ", tensor->offset,
         " overflows 64 bits");
  }
  abandon_recording();
  if (tensor->storage->is_wrapper) check_still_in_bounds(tensor);  // which refuses it
  if (needed > tensor->storage->nbytes) resize_storage(tensor->storage, needed);
  set_geometry(tensor, tensor->offset, geometry);
}

void resize_out(Tensor* out, Geometry geometry) {
  if (same_dims(out->shape(), geometry.shape())) return;
  if (out->numel > 0) {
    // Programs filter this warning by its first words.
    const std::string message = "An output with one or more elements was resized, from " +
                                text_of(out->shape()) + " to " + text_of(geometry.shape()) +
                                "; call out.resize_(0) first to reuse it";
    check(PyErr_WarnEx(PyExc_UserWarning, message.c_str(), 1));
  }
  resize(out, geometry);
}

void finish_write(Tensor* target) {
  static Imported note_write("note_write");
  bump_version(target);
  if (anomaly_detection) [[unlikely]]
    call(note_write, target);
}

}  // namespace rl
