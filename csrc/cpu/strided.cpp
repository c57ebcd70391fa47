// Orders and merges the dims of a walk.
#include "cpu/strided.h"

namespace rl {

StridedLoop::StridedLoop(std::span<const Array> arrays, Order order, uint64_t dim_mask)
    : operands(int(arrays.size())), ndim(0), numel(1) {
  if (operands > kMaxOperands) {
    fail(ErrorKind::Runtime, "a loop takes at most ", kMaxOperands, " tensors, not ", operands);
  }
  const Array& first = arrays[0];
  for (int k = 0; k < operands; ++k) base[k] = arrays[k].data;
  for (int dim = first.ndim - 1; dim >= 0; --dim) {
    const int64_t size = first.sizes[dim];
    if (size == 1 || !(dim_mask >> dim & 1)) continue;
    for (int k = 0; k < operands; ++k) {
      const Array& array = arrays[k];
      const int own = dim - (first.ndim - array.ndim);
      const bool broadcast = own < 0 || array.sizes[own] == 1;
      if (!broadcast && array.sizes[own] != size) {
        fail(ErrorKind::Runtime, "size ", array.sizes[own], " does not match ", size, " at dim ",
             dim);
      }
      strides[ndim][k] = broadcast ? 0 : array.strides[own] * itemsize(array.dtype);
    }
    sizes[ndim++] = size;
    numel *= size;
  }
  if (order == kMemoryOrder) {
    for (int dim = 1; dim < ndim; ++dim) {
      for (int at = dim; at > 0 && belongs_inside(at, at - 1); --at) swap_dims(at, at - 1);
    }
  }
  merge_dims();
  for (int dim = ndim; dim < 2; ++dim) {
    sizes[dim] = 1;
    for (int k = 0; k < operands; ++k) strides[dim][k] = 0;
  }
  ndim = std::max(ndim, 1);
}

bool StridedLoop::may_revisit() const {
  int64_t reach = 0;
  for (int dim = 0; dim < ndim; ++dim) {
    const int64_t stride = std::abs(strides[dim][0]);
    if (stride != 0 && stride <= reach) return true;
    reach += (sizes[dim] - 1) * stride;
  }
  return false;
}

int64_t StridedLoop::end_of_stretch(int64_t begin) const {
  Watch::poll();
  const int64_t end = begin + Watch::kStretch;
  return sizes[0] > Watch::kStretch ? end : end - end % sizes[0];
}

void StridedLoop::swap_dims(int first, int second) {
  std::swap(sizes[first], sizes[second]);
  for (int k = 0; k < operands; ++k) std::swap(strides[first][k], strides[second][k]);
}

bool StridedLoop::belongs_inside(int dim, int other) const {
  for (int k = 0; k < operands; ++k) {
    const int64_t own = std::abs(strides[dim][k]), theirs = std::abs(strides[other][k]);
    if (own == 0 || theirs == 0) continue;
    if (own != theirs) return own < theirs;
    if (sizes[dim] < sizes[other]) return true;
  }
  return false;
}

void StridedLoop::merge_dims() {
  if (ndim == 0) return;
  int last = 0;
  for (int dim = 1; dim < ndim; ++dim) {
    bool continues = true;
    for (int k = 0; k < operands; ++k) {
      continues &= strides[dim][k] == strides[last][k] * sizes[last];
    }
    if (continues) {
      sizes[last] *= sizes[dim];
    } else if (++last != dim) {
      swap_dims(last, dim);
    }
  }
  ndim = last + 1;
}

}  // namespace rl
