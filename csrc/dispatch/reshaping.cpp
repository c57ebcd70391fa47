// The plans of the commonest views.
#include "dispatch/launch.h"
#include "dispatch/plans.h"

namespace rl {
namespace {

Layout sizes_in(PyObject* tuple) {
  Layout layout;
  for (PyObject* size : items(tuple)) layout.push_back(to_int64(size), 0);
  return layout;
}

// The sizes with their -1, if any, worked out.
Layout inferred_shape(int64_t numel, PyObject* sizes) {
  Layout layout = sizes_in(sizes);
  int64_t known = 1, *unknown = nullptr;
  bool overflows = false;
  for (int64_t& size : std::span(layout.sizes, layout.ndim)) {
    if (size < -1 || (size == -1 && unknown)) {
      fail(ErrorKind::Runtime, "the shape ", text_of(layout.shape()),
           " is invalid: only one size can be -1, and none less");
    }
    if (size == -1) unknown = &size;
    if (size != -1) overflows |= __builtin_mul_overflow(known, size, &known);
  }
  if (overflows || (unknown ? known == 0 || numel % known : known != numel)) {
    fail(ErrorKind::Runtime, "shape '", text_of(layout.shape()), "' is invalid for input of size ",
         numel);
  }
  if (unknown) *unknown = numel / known;
  return layout;
}

// A view exists if no new dim spans two runs of evenly spaced elements.
bool find_strides(const Tensor* input, Layout& layout) {
  if (input->numel == 0 || input->ndim == 0) {
    const bool is_same = same_dims(layout.shape(), input->shape());
    is_same ? void(std::ranges::copy(input->strides(), layout.strides)) : layout.make_contiguous();
    return true;
  }
  int next = layout.ndim - 1;
  for (int dim = input->ndim - 1; dim >= 0;) {
    const int64_t stride = input->strides()[dim];
    int64_t length = 1, covered = 1;
    while (dim >= 0 && (input->sizes[dim] == 1 || input->strides()[dim] == length * stride)) {
      length *= input->sizes[dim--];
    }
    for (; next >= 0 && (covered < length || layout.sizes[next] == 1); --next) {
      layout.strides[next] = covered * stride;
      covered *= layout.sizes[next];
    }
    if (covered != length) return false;
  }
  return true;
}

Ref<> view_of(const Tensor* input, const Layout& layout) {
  Ref<Tensor> view = alias_of(input, input->offset, layout);
  view->inference = thread_state.inference;
  return view;
}

}  // namespace

Ref<> plan_view(const Call& call) {
  const Tensor* input = as_tensor(call.values[0]);
  Layout layout = inferred_shape(input->numel, call.values[1]);
  if (!find_strides(input, layout)) {
    fail(ErrorKind::Runtime, "view size ", text_of(sizes_in(call.values[1]).shape()),
         " is not compatible with the input's size ", text_of(input->shape()), " and strides ",
         text_of(input->strides()), "; use reshape(), which copies when it must");
  }
  return view_of(input, layout);
}

Ref<> plan_reshape(const Call& call) {
  const Tensor* input = as_tensor(call.values[0]);
  Layout layout = inferred_shape(input->numel, call.values[1]);
  if (find_strides(input, layout)) return view_of(input, layout);
  layout.make_contiguous();
  Ref<Tensor> copy = allocate_tensor(input->dtype, input->device(), layout);
  layout.set_shape(input->shape());
  layout.make_contiguous();
  copy_elements(alias_of(copy, 0, layout), input);
  return copy;
}

Ref<> plan_expand(const Call& call) {
  const Tensor* input = as_tensor(call.values[0]);
  Layout layout = sizes_in(call.values[1]);
  const int extra = layout.ndim - input->ndim;
  const auto refuse = [&](const auto&... reason) {
    fail(ErrorKind::Runtime, "the shape ", text_of(input->shape()), " cannot be expanded to ",
         text_of(sizes_in(call.values[1]).shape()), reason...);
  };
  if (extra < 0) refuse();
  for (int dim = layout.ndim - 1; dim >= 0; --dim) {
    const int64_t size = dim < extra ? 1 : input->sizes[dim - extra];
    int64_t& wanted = layout.sizes[dim];
    if (wanted == -1 && dim >= extra) wanted = size;
    if (wanted < 0 || (size != 1 && size != wanted)) {
      refuse(": size ", size, " does not match ", wanted, " at dim ", dim);
    }
    if (wanted != size) continue;
    if (dim >= extra) {
      layout.strides[dim] = input->strides()[dim - extra];
    } else if (input->ndim > 0 &&
               __builtin_mul_overflow(layout.sizes[dim + 1], layout.strides[dim + 1],
                                      &layout.strides[dim])) {
      layout.strides[dim] = 0;
    }
  }
  checked_numel(layout.shape());
  return view_of(input, layout);
}

Ref<> plan_transpose(const Call& call) {
  const Tensor* input = as_tensor(call.values[0]);
  const int first = wrap_dim(to_int64(call.values[1]), input->ndim);
  const int second = wrap_dim(to_int64(call.values[2]), input->ndim);
  Layout layout;
  for (int dim = 0; dim < input->ndim; ++dim) {
    const int source = dim == first ? second : dim == second ? first : dim;
    layout.push_back(input->sizes[source], input->strides()[source]);
  }
  return view_of(input, layout);
}

Ref<> plan_permute(const Call& call) {
  const Tensor* input = as_tensor(call.values[0]);
  if (items(call.values[1]).size() != input->ndim) {
    fail(ErrorKind::Runtime, text_of(sizes_in(call.values[1]).shape()),
         " is not an order of the dims of shape ", text_of(input->shape()));
  }
  const Layout order = wrap_dims(call.values[1], input->ndim);
  Layout layout;
  for (int64_t dim : order.shape()) layout.push_back(input->sizes[dim], input->strides()[dim]);
  return view_of(input, layout);
}

Ref<> plan_unsqueeze(const Call& call) {
  const Tensor* input = as_tensor(call.values[0]);
  const int dim = wrap_dim(to_int64(call.values[1]), input->ndim + 1);
  return view_of(input, with_new_dim(input->geometry(), dim));
}

Layout with_new_dim(Geometry geometry, int place) {
  Layout layout;
  for (int dim = 0; dim <= geometry.ndim; ++dim) {
    const bool is_last = dim == geometry.ndim;
    if (dim == place)
      layout.push_back(1, is_last ? 1 : geometry.sizes[dim] * geometry.strides[dim]);
    if (!is_last) layout.push_back(geometry.sizes[dim], geometry.strides[dim]);
  }
  return layout;
}

}  // namespace rl
