// Checked arithmetic on sizes and strides, broadcasting, and the order of a result's dims.
#include "tensor/layout.h"

#include <algorithm>
#include <cstdlib>

namespace rl {
namespace {

constexpr int kChannelsLastOrder[] = {1, 3, 2, 0};

void check_rank(size_t ndim) {
  if (ndim > kMaxDims) {
    fail(ErrorKind::Runtime, "a tensor has at most ", kMaxDims, " dims, not ", ndim);
  }
}

// Whether the dims, fastest first as `dim_at` lists them, follow one another without gaps.
template <class DimAt>
bool is_packed(Geometry geometry, const DimAt& dim_at) {
  int64_t expected = 1;
  for (int i = 0; i < geometry.ndim; ++i) {
    const int dim = dim_at(i);
    if (geometry.sizes[dim] != 1 && geometry.strides[dim] != expected) return false;
    expected *= geometry.sizes[dim];
  }
  return true;
}

bool is_contiguous(Geometry geometry) {
  return is_packed(geometry, [&](int i) { return geometry.ndim - 1 - i; }) ||
         std::ranges::count(geometry.shape(), 0) > 0;
}

bool is_channels_last(Geometry geometry) {
  return geometry.ndim == 4 && is_packed(geometry, [](int i) { return kChannelsLastOrder[i]; });
}

void pack(Layout& layout, const int* fastest_first) {
  int64_t stride = 1;
  for (int i = 0; i < layout.ndim; ++i) {
    layout.strides[fastest_first[i]] = stride;
    stride *= layout.sizes[fastest_first[i]];
  }
}

// Positive when `first` should be slower than `second`, negative when faster, 0 if no input cares.
int compare_dims(const Layout& result, std::span<const Geometry> inputs, int first, int second) {
  for (const Geometry& input : inputs) {
    const auto stride = [&](int dim) -> int64_t {
      const int own = dim - (result.ndim - input.ndim);
      return own < 0 || input.sizes[own] != result.sizes[dim] ? 0 : std::abs(input.strides[own]);
    };
    if (stride(first) == 0 || stride(second) == 0) continue;
    if (stride(first) != stride(second)) return stride(first) > stride(second) ? 1 : -1;
    if (result.sizes[first] > result.sizes[second]) return 1;
  }
  return 0;
}

}  // namespace

void Layout::push_back(int64_t size, int64_t stride) {
  check_rank(ndim + 1);
  sizes[ndim] = size;
  strides[ndim++] = stride;
}

void Layout::set_shape(Dims shape) {
  ndim = int(shape.size());
  for (int dim = 0; dim < ndim; ++dim) sizes[dim] = shape[dim];
}

void Layout::make_contiguous() {
  int64_t stride = 1;
  for (int dim = ndim - 1; dim >= 0; --dim) {
    strides[dim] = stride;
    if (__builtin_mul_overflow(stride, std::max<int64_t>(sizes[dim], 1), &stride) && dim > 0) {
      fail(ErrorKind::Runtime, "the size ", text_of(shape()), " overflows 64 bits");
    }
  }
}

void Layout::parse(PyObject* size_sequence, PyObject* stride_sequence) {
  const auto read_dims = [](PyObject* sequence, int64_t* dims) {
    const Ref<> tuple = own(PySequence_Tuple(sequence));
    check_rank(items(tuple).size());
    for (PyObject* item : items(tuple)) *dims++ = to_int64(item);
    return int(items(tuple).size());
  };
  ndim = read_dims(size_sequence, sizes);
  if (!stride_sequence) return make_contiguous();
  if (const int count = read_dims(stride_sequence, strides); count != ndim) {
    fail(ErrorKind::Runtime, "got ", count, " strides for the size ", text_of(shape()));
  }
}

std::string text_of(Dims dims) {
  std::string text = "[";
  for (int64_t dim : dims) text += (text.size() > 1 ? ", " : "") + std::to_string(dim);
  return text + "]";
}

int64_t checked_numel(Dims shape) {
  int64_t numel = 1;
  bool overflowed = false;
  for (int64_t size : shape) {
    if (size < 0) {
      fail(ErrorKind::Runtime, "the size ", text_of(shape), " has the negative dimension ", size);
    }
    overflowed |= __builtin_mul_overflow(numel, size, &numel);
  }
  if (overflowed) fail(ErrorKind::Runtime, "the size ", text_of(shape), " overflows 64 bits");
  return numel;
}

Reach reach_of(Geometry geometry) {
  Reach reach{0, 0};
  for (int dim = 0; dim < geometry.ndim; ++dim) {
    int64_t span;
    int64_t& end = geometry.strides[dim] < 0 ? reach.low : reach.high;
    if (__builtin_mul_overflow(geometry.sizes[dim] - 1, geometry.strides[dim], &span) ||
        __builtin_add_overflow(end, span, &end)) {
      fail(ErrorKind::Runtime, "the size ", text_of(geometry.shape()), " with strides ",
           text_of(geometry.stride_list()), " overflows 64 bits");
    }
  }
  return reach;
}

bool is_dense(Geometry geometry) {
  if (is_contiguous(geometry)) return true;
  int order[kMaxDims];
  for (int dim = 0; dim < geometry.ndim; ++dim) {
    int at = dim;
    for (; at > 0 && geometry.strides[order[at - 1]] > geometry.strides[dim]; --at) {
      order[at] = order[at - 1];
    }
    order[at] = dim;
  }
  return is_packed(geometry, [&](int i) { return order[i]; });
}

void broadcast_into(Layout& result, Dims shape) {
  const int ndim = int(shape.size()), shared = std::min(ndim, result.ndim);
  for (int back = 1; back <= shared; ++back) {
    const int64_t ours = result.sizes[result.ndim - back], theirs = shape[ndim - back];
    if (ours != theirs && ours != 1 && theirs != 1) {
      fail(ErrorKind::Runtime, "the shapes ", text_of(result.shape()), " and ", text_of(shape),
           " do not broadcast: size ", ours, " must match size ", theirs, " at dim ", -back);
    }
  }
  const int widest = std::max(ndim, result.ndim);
  for (int back = 1; back <= widest; ++back) {
    const int64_t ours = back <= result.ndim ? result.sizes[result.ndim - back] : 1;
    result.sizes[widest - back] = ours == 1 && back <= ndim ? shape[ndim - back] : ours;
  }
  result.ndim = widest;
}

void follow_inputs(Layout& result, std::span<const Geometry> inputs) {
  // An insertion sort, fastest dim first. It looks past dims whose order no input decides.
  int order[kMaxDims];
  for (int i = 0; i < result.ndim; ++i) order[i] = result.ndim - 1 - i;
  bool reordered = false;
  for (int next = 1; next < result.ndim; ++next) {
    for (int moving = next, ahead = next - 1; ahead >= 0; --ahead) {
      const int verdict = compare_dims(result, inputs, order[ahead], order[moving]);
      if (verdict < 0) break;
      if (verdict == 0) continue;
      std::swap(order[ahead], order[moving]);
      moving = ahead;
      reordered = true;
    }
  }
  reordered ? pack(result, order) : result.make_contiguous();
}

void choose_strides(Layout& result, std::span<const Geometry> inputs) {
  const auto all = [&](const auto& holds) { return std::ranges::all_of(inputs, holds); };
  if (all([&](Geometry input) { return same_dims(input.shape(), result.shape()); })) {
    if (all(is_contiguous)) return result.make_contiguous();
    if (all(is_channels_last)) return pack(result, kChannelsLastOrder);
    const int64_t* first = inputs[0].strides;
    if (all([&](Geometry input) { return std::equal(first, first + input.ndim, input.strides); }) &&
        is_dense(inputs[0])) {
      std::copy_n(first, result.ndim, result.strides);
      return;
    }
  }
  follow_inputs(result, inputs);
}

int wrap_dim(int64_t dim, int ndim) {
  const int count = std::max(ndim, 1);
  if (dim < -count || dim >= count) {
    fail(ErrorKind::Index, "Dimension out of range (expected to be in range of [", -count, ", ",
         count - 1, "], but got ", dim, ")");
  }
  return int(dim < 0 ? dim + count : dim);
}

Layout wrap_dims(PyObject* dims, int ndim) {
  const Ref<> given = own(PySequence_Tuple(dims));
  Layout wrapped;
  bool repeats = false;
  for (PyObject* item : items(given)) {
    const int dim = wrap_dim(to_int64(item), ndim);
    const bool is_new = std::ranges::count(wrapped.shape(), dim) == 0;
    is_new ? wrapped.push_back(dim, 0) : void(repeats = true);
  }
  if (repeats) {
    const Ref<> shown = own(PyObject_Repr(own(PySequence_List(given))));
    fail(ErrorKind::Runtime, "a dim appears multiple times in ", text_of(shown.get()));
  }
  return wrapped;
}

}  // namespace rl
