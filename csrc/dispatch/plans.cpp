// The table of native plans, and those that take only an operator's plainest calls.
#include "dispatch/plans.h"

#include "dispatch/launch.h"
#include "tensor/constants.h"
#include "tensor/numbers.h"

namespace rl {
namespace {

Ref<Tensor> dense_copy(Tensor* tensor, DType dtype) {
  Layout layout;
  layout.set_shape(tensor->shape());
  layout.make_contiguous();
  Ref<Tensor> copy = allocate_tensor(dtype, tensor->device(), layout);
  copy_elements(copy, tensor);
  return copy;
}

bool is_plain(const Tensor* tensor, DType dtype) {
  return tensor->dtype == dtype && tensor->device() == Device::Cpu && tensor->numel > 0 &&
         (dtype == DType::Float32 || dtype == DType::Float64);
}

// With no `dtype`, `device` or other option but perhaps the first.
template <int kValue, bool kIsLike>
Ref<> plan_filled(const Call& call) {
  static const NamedKernel fill = find_kernel("fill");
  const Tensor* like = kIsLike ? as_tensor(call.values[0]) : nullptr;
  const auto options = call.arguments().subspan(2);
  if (!shortcuts_enabled || std::ranges::count(options, Py_None) != std::ssize(options) ||
      (kIsLike ? !like->contiguous || like->numel == 0 || like->device() != Device::Cpu
               : thread_state.default_device != Device::Cpu)) {
    return {};
  }
  Layout layout;
  if (!kIsLike) layout.parse(call.values[0], nullptr);
  const DType usual = kIsLike ? like->dtype : default_dtype;
  Ref<Tensor> result =
      allocate_tensor(call.values[1] == Py_None ? usual : expect_dtype(call.values[1]), Device::Cpu,
                      kIsLike ? like->geometry() : Geometry(layout));
  if (kValue == 0 && result->storage->inline_bytes && !thread_state.recorder) {
    give_bytes(result->storage);
    std::memset(result->storage->data, 0, result->storage->nbytes);
    return result;
  }
  Operands operands;
  operands.add(result);
  const Scalar value = Scalar::of(int64_t(kValue));
  launch(fill, operands, {&value, 1});
  return result;
}

// Along the last dim.
template <bool kLogarithm>
Ref<> plan_softmax(const Call& call) {
  static const NamedKernel kernel = find_kernel("softmax");
  const Tensor* input = as_tensor(call.values[0]);
  const int64_t dim = to_int64(call.values[1]);
  if (!shortcuts_enabled || call.values[2] != Py_None || !is_plain(input, input->dtype) ||
      !input->contiguous || (dim != -1 && dim != input->ndim - 1)) {
    return {};
  }
  Layout layout;
  layout.set_shape(input->shape());
  layout.make_contiguous();
  Ref<Tensor> result = allocate_tensor(input->dtype, Device::Cpu, layout);
  Operands operands;
  operands.add(result), operands.add(input);
  const Scalar flag = Scalar::of(kLogarithm);
  launch(kernel, operands, {&flag, 1});
  return result;
}

// Contiguous rows by one matrix, or matrices whose batch dims are the same.
Ref<> product_of(const Tensor* left, const Tensor* right, Geometry matrices, const Tensor* bias) {
  static const NamedKernel kernel = find_kernel("matmul");
  const int ndim = left->ndim;
  const DType dtype = left->dtype;
  const bool is_tall = matrices.ndim == 2 && ndim > 2 && left->contiguous;
  if (!shortcuts_enabled || !is_plain(left, dtype) || !is_plain(right, dtype) || ndim < 2 ||
      !(is_tall || (matrices.ndim == ndim &&
                    same_dims(left->shape().first(ndim - 2), matrices.shape().first(ndim - 2)))) ||
      left->sizes[ndim - 1] != matrices.sizes[matrices.ndim - 2]) {
    return {};
  }
  const int64_t terms = left->sizes[ndim - 1], columns = matrices.sizes[matrices.ndim - 1];
  if (bias && !(is_plain(bias, dtype) && same_dims(bias->shape(), {&columns, 1}))) return {};
  Layout layout;
  layout.set_shape(left->shape());
  layout.sizes[ndim - 1] = columns;
  layout.make_contiguous();
  Ref<Tensor> result = allocate_tensor(dtype, Device::Cpu, layout);
  Operands operands;
  const auto add = [&](const Tensor* tensor, Geometry geometry) {
    operands.add({nullptr, geometry.sizes, geometry.strides, geometry.ndim, dtype},
                 {tensor->storage, tensor->byte_offset(), tensor->origin});
  };
  const int64_t rows = left->numel / terms;
  const int64_t tall[][2] = {
      {rows, columns}, {columns, 1}, {rows, terms}, {terms, 1}, {0, bias ? bias->strides()[0] : 0}};
  add(result, is_tall ? Geometry{tall[0], tall[1], 2} : Geometry(layout));
  add(left, is_tall ? Geometry{tall[2], tall[3], 2} : left->geometry());
  add(right, matrices);
  if (bias) add(bias, {tall[0], tall[4], 2});
  launch(kernel, operands);
  return result;
}

Ref<> plan_matmul(const Call& call) {
  const Tensor* right = as_tensor(call.values[1]);
  return product_of(as_tensor(call.values[0]), right, right->geometry(), nullptr);
}

Ref<> plan_linear(const Call& call) {
  const Tensor* weight = as_tensor(call.values[1]);
  if (weight->ndim != 2) return {};
  const int64_t sizes[] = {weight->sizes[1], weight->sizes[0]};
  const int64_t strides[] = {weight->strides()[1], weight->strides()[0]};
  return product_of(as_tensor(call.values[0]), weight, {sizes, strides, 2},
                    call.values[2] == Py_None ? nullptr : as_tensor(call.values[2]));
}

// Over the last dims of a contiguous tensor, if it has enough rows to share among threads.
Ref<> plan_standardise(const Call& call) {
  constexpr int64_t kLongestLoneRow = 1 << 17;
  static const NamedKernel kernel = find_kernel("standardise");
  const Tensor* input = as_tensor(call.values[0]);
  const auto dims = items(call.values[3]);
  const auto suits = [&](PyObject* value) {
    return value == Py_None ||
           (is_plain(as_tensor(value), input->dtype) && as_tensor(value)->contiguous);
  };
  const int64_t first = input->ndim - std::ssize(dims);
  if (!shortcuts_enabled || !std::ranges::all_of(call.arguments().first(3), suits) ||
      dims.empty() || to_int64(dims[0]) != first) {
    return {};
  }
  const int64_t length = checked_numel(input->shape().subspan(first));
  if (input->numel > kLongestLoneRow && input->numel < 4 * length) return {};
  Layout layout;
  layout.set_shape(input->shape());
  std::fill(layout.sizes + first, layout.sizes + layout.ndim, 1);
  layout.make_contiguous();
  const auto make = [&](Geometry geometry) {
    return allocate_tensor(input->dtype, Device::Cpu, geometry);
  };
  const Ref<Tensor> results[] = {make(input->geometry()), make(layout), make(layout)};
  Operands operands;
  for (const Ref<Tensor>& result : results) operands.add(result);
  for (PyObject* value : call.arguments().first(3)) {
    static char nothing[kMaxItemsize];
    value == Py_None ? operands.add_constant(nothing, DType::Bool) : operands.add(as_tensor(value));
  }
  const int64_t run = checked_numel(input->shape().last(to_int64(call.values[4])));
  const Scalar settings[] = {Scalar::of(length), Scalar::of(run), to_scalar(call.values[5]),
                             to_scalar(call.values[6])};
  launch(kernel, operands, settings);
  return pack_tuple(results[0], results[1], results[2]);
}

// Of int64, from the CPU's default generator, in a range that takes 32 bits an element.
Ref<> plan_random_integers(const Call& call) {
  static const NamedKernel kernel = find_kernel("random_integers");
  static Imported state("default_state"), wide_range("wide_range");
  const int64_t low = to_int64(call.values[0]), high = to_int64(call.values[1]);
  if (!shortcuts_enabled || thread_state.recorder || thread_state.default_device != Device::Cpu ||
      std::ranges::count(call.arguments().subspan(3), Py_None) != 3 || low >= high ||
      uint64_t(high - low) >= uint64_t(to_int64(wide_range))) {
    return {};
  }
  Layout layout;
  layout.parse(call.values[2], nullptr);
  Ref<Tensor> result = allocate_tensor(DType::Int64, Device::Cpu, layout);
  Operands operands;
  operands.add(result), operands.add(as_tensor(state));
  const Scalar settings[] = {Scalar::of(low), Scalar::of(high - low), Scalar::of(false)};
  launch(kernel, operands, settings);
  return result;
}

// Only where the kernel takes the operands nearly as they are: no mask, and nothing to broadcast.
Ref<> plan_attention(const Call& call) {
  static const NamedKernel kernel = find_kernel("attention");
  Tensor *query = as_tensor(call.values[0]), *key = as_tensor(call.values[1]);
  Tensor* value = as_tensor(call.values[2]);
  const int ndim = query->ndim;
  const DType dtype = query->dtype, computed = compute_dtype(dtype);
  const auto fits = [&](const Tensor* tensor) {
    return tensor->ndim == ndim && tensor->dtype == dtype && tensor->device() == Device::Cpu &&
           tensor->numel > 0 && tensor->strides()[ndim - 1] == 1 &&
           same_dims(tensor->shape().first(ndim - 2), query->shape().first(ndim - 2));
  };
  if (!shortcuts_enabled || call.values[3] != Py_None || ndim < 2 || !query->contiguous ||
      category(dtype) != Category::Float || !fits(query) || !fits(key) || !fits(value) ||
      key->sizes[ndim - 1] != query->sizes[ndim - 1] ||
      key->sizes[ndim - 2] != value->sizes[ndim - 2]) {
    return {};
  }
  Layout layout;
  layout.set_shape(query->shape());
  layout.sizes[ndim - 1] = value->sizes[ndim - 1];
  layout.make_contiguous();
  const auto widened = [&](Tensor* tensor) {
    return dtype == computed ? share(tensor) : dense_copy(tensor, computed);
  };
  Ref<Tensor> tensors[] = {widened(query), widened(key), widened(value),
                           allocate_tensor(computed, Device::Cpu, layout)};
  Operands operands;
  for (const Ref<Tensor>& tensor : tensors) operands.add(tensor);
  const Scalar settings[] = {to_scalar(call.values[5]), to_scalar(call.values[4])};
  launch(kernel, operands, settings);
  return dtype == computed ? std::move(tensors[3]) : dense_copy(tensors[3], dtype);
}

}  // namespace

Plan find_plan(std::string_view name) {
  constexpr std::pair<std::string_view, Plan> kPlans[] = {{"attention", plan_attention},
                                                          {"cat", plan_cat},
                                                          {"expand", plan_expand},
                                                          {"linear", plan_linear},
                                                          {"log_softmax", plan_softmax<true>},
                                                          {"matmul", plan_matmul},
                                                          {"ones", plan_filled<1, false>},
                                                          {"ones_like", plan_filled<1, true>},
                                                          {"permute", plan_permute},
                                                          {"random_integers", plan_random_integers},
                                                          {"reshape", plan_reshape},
                                                          {"standardise", plan_standardise},
                                                          {"softmax", plan_softmax<false>},
                                                          {"stack", plan_stack},
                                                          {"transpose", plan_transpose},
                                                          {"unsqueeze", plan_unsqueeze},
                                                          {"view", plan_view},
                                                          {"zeros", plan_filled<0, false>},
                                                          {"zeros_like", plan_filled<0, true>}};
  for (const auto& [known, plan] : kPlans) {
    if (known == name) return plan;
  }
  fail(ErrorKind::Value, "there is no plan named '", name, "'");
}

}  // namespace rl
