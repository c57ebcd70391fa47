// Sizes and strides, and the rules that choose a result's.
#pragma once

#include <span>
#include <string>

#include "cpu/kernel.h"
#include "tensor/python.h"

namespace rl {

using Dims = std::span<const int64_t>;

// Borrowed sizes and strides.
struct Geometry {
  const int64_t* sizes;
  const int64_t* strides;
  int ndim;

  Dims shape() const { return {sizes, size_t(ndim)}; }
  Dims stride_list() const { return {strides, size_t(ndim)}; }
};

// Room for the sizes and strides of a tensor that is being planned.
struct Layout {
  int ndim = 0;
  int64_t sizes[kMaxDims], strides[kMaxDims];

  operator Geometry() const { return {sizes, strides, ndim}; }
  Dims shape() const { return {sizes, size_t(ndim)}; }
  void push_back(int64_t size, int64_t stride);
  void set_shape(Dims shape);
  void make_contiguous();
  // From Python sequences of ints; without `strides`, contiguous.
  void parse(PyObject* sizes, PyObject* strides);
};

// The lowest and highest offsets that a non-empty tensor reaches, from its first element.
struct Reach {
  int64_t low, high;
};

inline bool same_dims(Dims first, Dims second) {
  if (first.size() != second.size()) return false;
  for (size_t dim = 0; dim < first.size(); ++dim) {
    if (first[dim] != second[dim]) return false;
  }
  return true;
}

std::string text_of(Dims dims);
// `dim` counted from the front. A tensor without dims answers to 0 and -1.
int wrap_dim(int64_t dim, int ndim);
// The same for a Python sequence, in which none may repeat. The sizes of the result hold them.
Layout wrap_dims(PyObject* dims, int ndim);
// Refuses negative sizes and products past 64 bits.
int64_t checked_numel(Dims shape);
Reach reach_of(Geometry geometry);
// No gaps and no overlap, in some order of the dims.
bool is_dense(Geometry geometry);
// Widens `result`'s shape so that `shape` broadcasts to it.
void broadcast_into(Layout& result, Dims shape);
// Gives `result` dense strides, in the order that the inputs' strides suggest.
void follow_inputs(Layout& result, std::span<const Geometry> inputs);
// The same, but inputs that agree on a dense layout simply hand it on.
void choose_strides(Layout& result, std::span<const Geometry> inputs);

}  // namespace rl
