// The table of native plans, and the one for attention.
#include "dispatch/plans.h"

#include "dispatch/launch.h"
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
  constexpr std::pair<std::string_view, Plan> kPlans[] = {
      {"attention", plan_attention}, {"cat", plan_cat},     {"expand", plan_expand},
      {"reshape", plan_reshape},     {"stack", plan_stack}, {"view", plan_view}};
  for (const auto& [known, plan] : kPlans) {
    if (known == name) return plan;
  }
  fail(ErrorKind::Value, "there is no plan named '", name, "'");
}

}  // namespace rl
