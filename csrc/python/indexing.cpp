// Integers, slices, None and the ellipsis are applied here, as views. Index tensors go on to the
// `index` operators, and rushlight/_tensor/indexing.py first turns every other kind of key into
// these.
#include "python/indexing.h"

#include "autograd/history.h"
#include "dispatch/launch.h"
#include "dispatch/layers.h"
#include "dispatch/wrappers.h"
#include "dispatch/writes.h"
#include "tensor/numbers.h"

namespace rl {
namespace {

using Key = std::span<PyObject* const>;

bool is_plain_slice(PyObject* item) {
  if (!PySlice_Check(item)) return false;
  const auto* slice = reinterpret_cast<PySliceObject*>(item);
  const auto is_plain = [](PyObject* part) { return part == Py_None || PyLong_CheckExact(part); };
  return is_plain(slice->start) && is_plain(slice->stop) && is_plain(slice->step);
}

// The number of dims that the key consumes, or -1 if Python must simplify it first.
int count_indexed_dims(Key key) {
  int dims = 0, ellipses = 0;
  for (PyObject* item : key) {
    if (item == Py_Ellipsis) {
      if (++ellipses > 1) return -1;
    } else if (item != Py_None) {
      const bool is_plain = PyLong_CheckExact(item) || is_plain_slice(item) ||
                            (is_tensor(item) && as_tensor(item)->dtype == DType::Int64 &&
                             (as_tensor(item)->ndim > 0 || is_batched(as_tensor(item))));
      if (!is_plain) return -1;
      ++dims;
    }
  }
  return dims;
}

int64_t checked_position(PyObject* item, int64_t size, int dim) {
  int64_t index;
  if (!read_int(item, index))
    fail(ErrorKind::Value, "the index for dimension ", dim, " overflows 64 bits");
  if (index < -size || index >= size) {
    fail(ErrorKind::Index, "index ", index, " is out of bounds for dimension ", dim, " with size ",
         size);
  }
  return index < 0 ? index + size : index;
}

// Applies a key's basic items. The graph needs a node for each, so with a gradient they go through
// the view operators; without one they are only arithmetic on the strides.
class BasicIndexer {
 public:
  BasicIndexer(Tensor* source, Key key, int indexed_dims)
      : source_(source), offset_(source->offset) {
    if (indexed_dims > source->ndim) {
      fail(ErrorKind::Index, "too many indices for tensor of dimension ", int(source->ndim),
           ": got ", indexed_dims, source->ndim == 0 ? "; use item() to read a 0-dim tensor" : "");
    }
    if (!shortcuts_enabled || has_layer(source) ||
        (thread_state.grad_enabled && source->requires_grad())) {
      stepwise_ = share(source);
      snapshot_ = alias_of(source);  // the operators may run Python
      source_ = snapshot_;
    }
    for (PyObject* item : key) {
      if (PyLong_CheckExact(item)) {
        select(checked_position(item, source_->sizes[dim_], dim_));
      } else if (PySlice_Check(item)) {
        slice(item, key.size() == 1);
      } else if (item == Py_None) {
        unsqueeze();
      } else if (item == Py_Ellipsis) {
        keep_dims(source_->ndim - indexed_dims);
      } else {
        while (indices_.size() < layout_.ndim) indices_.push_back(Py_None);
        indices_.push_back(item);
        keep_dims(1);
      }
    }
    keep_dims(source_->ndim - dim_);
    source_ = source;
  }

  bool is_advanced() const { return !indices_.empty(); }
  // An index tensor or None for each of the view's leading dims.
  Ref<> indices() const {
    return make_tuple(indices_.size(), [&](int i) { return share(indices_[i]); });
  }

  Ref<Tensor> view() {
    static Imported alias_op("alias");
    if (!changed_ && is_advanced()) return share(source_);
    if (stepwise_) return changed_ ? std::move(stepwise_) : expect_tensor(apply_view(alias_op));
    Ref<Tensor> view = alias_of(source_, std::max<int64_t>(offset_, 0), layout_);
    attach_view(view, source_, false);
    return view;
  }

 private:
  template <class... Numbers>
  Ref<> apply_view(PyObject* op, Numbers... numbers) {
    return call(op, stepwise_, integer(numbers)...);
  }

  template <class... Numbers>
  void step(Imported& op, Numbers... numbers) {  // along the next dim of the view
    changed_ = true;
    if (stepwise_) stepwise_ = expect_tensor(apply_view(op, layout_.ndim, numbers...));
  }

  void keep_dims(int count) {
    for (; count > 0; --count, ++dim_)
      layout_.push_back(source_->sizes[dim_], source_->strides()[dim_]);
  }

  void select(int64_t position) {
    static Imported select_op("select");
    step(select_op, position);
    offset_ += position * source_->strides()[dim_++];
  }

  void slice(PyObject* item, bool is_whole_key) {
    static Imported slice_op("slice_dim");
    const int64_t size = source_->sizes[dim_], stride = source_->strides()[dim_];
    Py_ssize_t start, stop, interval;
    check(PySlice_Unpack(item, &start, &stop, &interval));
    const int64_t length = PySlice_AdjustIndices(size, &start, &stop, interval);
    if (length == size && interval == 1 && !is_whole_key) return keep_dims(1);
    start = std::max<int64_t>(start, 0);
    int64_t new_stride;
    // So long an interval takes one element at most, whose stride does not matter.
    if (__builtin_mul_overflow(stride, interval, &new_stride)) interval = 1, new_stride = stride;
    step(slice_op, start, length, interval);
    offset_ += start * stride;
    layout_.push_back(length, new_stride);
    ++dim_;
  }

  void unsqueeze() {
    static Imported unsqueeze_op("unsqueeze");
    step(unsqueeze_op);
    layout_.push_back(1,
                      dim_ < source_->ndim ? source_->sizes[dim_] * source_->strides()[dim_] : 1);
  }

  Tensor* source_;
  Ref<Tensor> stepwise_;  // the view so far, if it goes through the operators
  Ref<Tensor> snapshot_;
  Layout layout_;
  int64_t offset_;
  int dim_ = 0;  // of the source
  bool changed_ = false;
  SmallVector<PyObject*, 8> indices_;
};

Key items_of_key(PyObject* const& key) {
  return PyTuple_Check(key) ? Key(items(key)) : Key(&key, 1);
}

void fill_directly(Tensor* view, PyObject* number) {
  static const NamedKernel fill = find_kernel("fill");
  const Scalar value = to_scalar(number);
  check_fits(value, view->dtype);
  check_write_allowed(view, false);
  make_writable(view, true);
  Operands operands;
  operands.add(view);
  write_to({&view, 1}, nullptr, [&] { launch(fill, operands, {&value, 1}); });
}

}  // namespace

Ref<> get_item(Tensor* tensor, PyObject* key) {
  static Imported get_general("get_item");
  static Imported index_op("index");
  const int indexed_dims = count_indexed_dims(items_of_key(key));
  if (indexed_dims < 0) return call(get_general, tensor, key);
  BasicIndexer indexer(tensor, items_of_key(key), indexed_dims);
  if (!indexer.is_advanced()) return indexer.view();
  return call(index_op, indexer.view(), indexer.indices());
}

void set_item(Tensor* tensor, PyObject* key, PyObject* value) {
  static Imported set_general("set_item");
  static Imported assign("assign");
  const int indexed_dims = count_indexed_dims(items_of_key(key));
  if (indexed_dims < 0) return void(call(set_general, tensor, key, value));
  BasicIndexer indexer(tensor, items_of_key(key), indexed_dims);
  const Ref<Tensor> view = indexer.view();
  const bool is_plain_fill = !indexer.is_advanced() && is_plain_number(value) && !view->conj &&
                             !view->neg && !(thread_state.grad_enabled && view->requires_grad());
  if (is_plain_fill && shortcuts_enabled && !has_layer(view)) return fill_directly(view, value);
  call(assign, view, indexer.indices(), value);
}

}  // namespace rl
