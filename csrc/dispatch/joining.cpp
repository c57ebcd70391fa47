// The plans of cat and stack.
#include "dispatch/deferred.h"
#include "dispatch/plans.h"
#include "dispatch/promotion.h"
#include "tensor/constants.h"

namespace rl {
namespace {

// The dim that is `rank`th fastest in channels-last order.
int channels_last_dim(int rank, int ndim) {
  return rank == 0 ? 1 : rank == ndim - 1 ? 0 : ndim - rank;
}

// A tie goes to contiguous.
bool follows_channels_last(Geometry geometry) {
  const auto [sizes, strides, ndim] = geometry;
  if ((ndim != 4 && ndim != 5) || strides[1] == 0 || std::ranges::count(geometry.shape(), 0))
    return false;
  int64_t reached = strides[1];
  for (int rank = 0; rank < ndim; ++rank) {
    const int dim = channels_last_dim(rank, ndim);
    if (strides[dim] < reached || (dim == 0 && reached == strides[1])) return false;
    if (__builtin_mul_overflow(strides[dim], sizes[dim], &reached)) return false;
  }
  return true;
}

// With `is_stack`, the parts get a dim of size 1 first.
class Join {
 public:
  Join(const Call& call, bool is_stack) : parts_(items(call.values[0])), is_stack_(is_stack) {
    const Tensor* first = nullptr;
    dtype_ = part(0)->dtype;
    for (size_t i = 0; i < parts_.size(); ++i) {
      if (part(i)->dtype != dtype_) dtype_ = promote_types(dtype_, part(i)->dtype);
      if (part(i)->device() != part(0)->device()) {
        fail(ErrorKind::Runtime, "expected all tensors on one device, but got ",
             text_of(part(0)->device()), " and ", text_of(part(i)->device()));
      }
      if (!is_stack && part(i)->ndim == 0) {
        fail(ErrorKind::Runtime, "a zero-dimensional tensor cannot be concatenated; use stack()");
      }
      if (!first && !is_passed_over(i)) first = part(i);
    }
    if (first) dim_ = wrap_dim(to_int64(call.values[1]), first->ndim + is_stack);
    lay_out(first ? first : part(0));
  }

  Ref<> run() const {
    static const NamedKernel copy = find_kernel("copy");
    Ref<Tensor> result = allocate_tensor(dtype_, part(0)->device(), layout_);
    const int64_t step = layout_.strides[dim_] * itemsize(dtype_);
    int64_t strides[kMaxDims], start = 0;
    std::copy_n(layout_.strides, layout_.ndim, strides);
    if (is_stack_) std::copy(strides + dim_ + 1, strides + layout_.ndim, strides + dim_);
    for (size_t i = 0; i < parts_.size(); ++i) {
      if (is_passed_over(i)) continue;
      const int64_t length = length_of(i);
      // A kernel lets other threads run, and one may give a part another shape.
      if (!fits(i) || start + length > layout_.sizes[dim_]) {
        fail(ErrorKind::Runtime, "tensor ", i, " was resized meanwhile");
      }
      if (part(i)->numel > 0) {
        Operands operands;
        operands.add({nullptr, part(i)->sizes, strides, part(i)->ndim, dtype_},
                     {result->storage, start * step, result->origin});
        operands.add(part(i));
        launch(copy, operands, {}, Context::of(kPieceOfJoin));
      }
      start += length;
    }
    return result;
  }

 private:
  const Tensor* part(size_t i) const { return as_tensor(parts_[i]); }
  bool is_passed_over(size_t i) const {
    return !is_stack_ && part(i)->ndim == 1 && part(i)->numel == 0;
  }
  int64_t length_of(size_t i) const {
    return is_stack_ || dim_ >= part(i)->ndim ? 1 : part(i)->sizes[dim_];
  }

  bool fits(size_t i) const {
    if (part(i)->ndim + is_stack_ != layout_.ndim) return false;
    for (int dim = 0; dim < layout_.ndim; ++dim) {
      if (dim != dim_ && part(i)->sizes[dim - (is_stack_ && dim > dim_)] != layout_.sizes[dim])
        return false;
    }
    return true;
  }

  Layout with_joined_dim(const Tensor* tensor) const {
    return with_new_dim(tensor->geometry(), is_stack_ ? dim_ : -1);
  }

  void lay_out(const Tensor* first) {
    layout_.set_shape(with_joined_dim(first).shape());
    bool is_channels_last = layout_.ndim > 3;
    int64_t length = 0;
    for (size_t i = 0; i < parts_.size(); ++i) {
      is_channels_last = is_channels_last && follows_channels_last(with_joined_dim(part(i)));
      if (is_passed_over(i)) continue;
      if (!fits(i)) {
        fail(ErrorKind::Runtime,
             is_stack_ ? "expected tensors of equal size"
                       : "sizes of tensors must match except in dim " + std::to_string(dim_),
             ", but tensor ", i, " has the shape ", text_of(part(i)->shape()),
             " and the first has ", text_of(first->shape()));
      }
      if (__builtin_add_overflow(length, length_of(i), &length)) {
        fail(ErrorKind::Runtime, "the sizes along dim ", dim_, " add up to more than 64 bits hold");
      }
    }
    layout_.sizes[dim_] = length;
    layout_.make_contiguous();
    int64_t stride = 1;
    for (int rank = 0; is_channels_last && rank < layout_.ndim; ++rank) {
      const int dim = channels_last_dim(rank, layout_.ndim);
      layout_.strides[dim] = std::exchange(stride, stride * layout_.sizes[dim]);
    }
  }

  const std::span<PyObject*> parts_;
  const bool is_stack_;
  DType dtype_;
  int dim_ = 0;
  Layout layout_;
};

}  // namespace

int suggested_format(const Tensor* tensor) {
  return follows_channels_last(tensor->geometry()) ? tensor->ndim : 0;
}

Ref<> plan_cat(const Call& call) {
  if (items(call.values[0]).empty()) fail(ErrorKind::Value, "expected at least one tensor");
  return Join(call, false).run();
}

Ref<> plan_stack(const Call& call) {
  if (items(call.values[0]).empty()) fail(ErrorKind::Runtime, "expected at least one tensor");
  return Join(call, true).run();
}

}  // namespace rl
