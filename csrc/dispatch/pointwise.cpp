// Plans a pointwise call: promotion, broadcasting, the result's strides, and the write.
#include <cmath>

#include "autograd/history.h"
#include "cpu/tile.h"
#include "dispatch/launch.h"
#include "dispatch/op.h"
#include "dispatch/promotion.h"
#include "dispatch/writes.h"
#include "tensor/constants.h"
#include "tensor/numbers.h"

namespace rl {
namespace {

constexpr int kMaxInputs = kMaxOperands - 1;

bool promotes(Role role) { return role <= Role::Value; }
bool is_setting(Role role) { return role == Role::Setting || role == Role::Multiple; }

// The arguments of one call, and what they say about its result.
class Inputs {
 public:
  Inputs(std::span<PyObject* const> values, const Role* roles) : values_(values), roles_(roles) {
    for (size_t i = 0; i < values.size(); ++i) {
      if (!is_tensor(values[i])) {
        is_tensor_[i] = false;
        numbers_[i] = to_scalar(values[i]);
        if (!promotes(roles[i])) continue;
        promotion_.add(natural_dtype(numbers_[i]), Promotion::kNumber);
        geometries_[geometry_count_++] = {nullptr, nullptr, 0};
        continue;
      }
      const Tensor* tensor = as_tensor(values[i]);
      is_tensor_[i] = true;
      if (promotes(roles[i])) {
        promotion_.add(tensor->dtype, tensor->ndim ? Promotion::kWithDims : Promotion::kZeroDim);
      }
      if (tensor->device() != Device::Cpu) device = tensor->device();
      geometries_[geometry_count_++] = tensor->geometry();
      if (tensor->ndim == 0) continue;
      if (layout.ndim == 0) {
        layout.set_shape(tensor->shape());
      } else if (!same_dims(layout.shape(), tensor->shape())) {
        broadcast_into(layout, tensor->shape());
        all_in_order_ = false;
      }
      all_in_order_ &= tensor->contiguous;
    }
    if (device != Device::Cpu) check_devices();
  }

  void choose_layout() {
    // Only where a size is 0 or 1 can contiguous inputs lead to other strides.
    const bool is_plain =
        all_in_order_ && shortcuts_enabled &&
        std::ranges::all_of(layout.shape(), [](int64_t size) { return size > 1; });
    is_plain ? layout.make_contiguous() : choose_strides(layout, {geometries_, geometry_count_});
  }

  DType common_dtype(const Declaration& declaration) {
    DType common = promotion_.result();
    if (declaration.has(kToFloat) && !is_inexact(common)) common = default_dtype;
    check_category(declaration, common);
    for (size_t i = 0; i < values_.size(); ++i) {
      if (declaration.has(kEachDtype) && promotes(roles_[i])) {
        check_category(declaration, is_tensor_[i] ? tensor(i)->dtype : numbers_[i].dtype);
      }
      if (is_tensor_[i]) {
        if (declaration.has(kSameDtype) && promotes(roles_[i]) && (tensor(i)->ndim > 0 || i == 0) &&
            tensor(i)->dtype != promotion_.result()) {
          fail(ErrorKind::Runtime, "expected one dtype, but got torch.", name_of(tensor(i)->dtype),
               " with torch.", name_of(promotion_.result()));
        }
      } else if (is_setting(roles_[i])) {
        if (values_[i] != declaration.parameters[i].default_value)
          check_setting(declaration, i, common);
      } else if (roles_[i] == Role::Value || roles_[i] == Role::Fill) {
        check_fits(numbers_[i], common);
      } else if (declaration.has(kToBool) && category(common) == Category::Integer &&
                 !holds_integer(common, numbers_[i])) {
        // The number is beyond every element, as an infinity of its sign would be.
        numbers_[i] = Scalar::of(std::copysign(HUGE_VAL, numbers_[i].to<double>()));
        common = DType::Float64;
      }
    }
    return common;
  }

  void check_divisors(DType common) const {
    static const NamedKernel check_divisor = find_kernel("check_divisor");
    for (size_t i = 0; i < values_.size(); ++i) {
      if (roles_[i] != Role::Divisor || checked_numel(layout.shape()) == 0) continue;
      Scalar number = is_tensor_[i] ? Scalar{} : numbers_[i];
      Operands operands;
      is_tensor_[i] ? operands.add(tensor(i)) : operands.add_constant(number.bytes, number.dtype);
      const Scalar dtype = Scalar::of(int64_t(common));
      launch(check_divisor, operands, {&dtype, 1});
    }
  }

  // Converts the numbers to the loop's type, where they are held, and then runs the loop.
  void run(const Formula::Loop& loop, DType common, DType result, bool returns_mask,
           std::span<Tensor* const> outputs) {
    PointwisePlan plan{loop.run,   loop.run_narrow,         common,       loop.dtype,
                       result,     uint8_t(outputs.size()), returns_mask, 0,
                       loop.costly};
    for (size_t i = 0; i < values_.size(); ++i) {
      const bool keeps_range =
          is_setting(roles_[i]) || roles_[i] == Role::Factor || roles_[i] == Role::Divisor;
      const uint32_t bit = 1u << (outputs.size() + i);
      if (roles_[i] == Role::Mask) plan.masks |= bit;
      if (is_tensor_[i]) {
        if (keeps_range && tensor(i)->ndim == 0 && is_inexact(common)) plan.unrounded |= bit;
        continue;
      }
      const Scalar number = numbers_[i];
      const DType first = keeps_range ? compute_dtype(common) : common;
      if (first == loop.dtype) {
        number.store(numbers_[i].bytes, first);
      } else {
        char rounded[kMaxItemsize];
        number.store(rounded, first);
        cast_run(loop.dtype, numbers_[i].bytes, first, rounded, 1);
      }
      plan.unrounded |= bit;
    }
    if (shortcuts_enabled && run_directly(plan, outputs)) return;
    Operands operands;
    for (const Tensor* output : outputs) operands.add(output);
    for (size_t i = 0; i < values_.size(); ++i) {
      is_tensor_[i] ? operands.add(tensor(i))
                    : operands.add_constant(numbers_[i].bytes, loop.dtype);
    }
    launch({loop.name, pointwise_kernel}, operands, {}, Context::of(plan));
  }

  Layout layout;
  Device device = Device::Cpu;

 private:
  const Tensor* tensor(size_t index) const { return as_tensor(values_[index]); }

  // A short run of contiguous elements in the loop's own type needs no iterator.
  bool run_directly(const PointwisePlan& plan, std::span<Tensor* const> outputs) {
    const int64_t numel = outputs[0]->numel;
    if (numel == 0 || numel > kGrain / 8 || device != Device::Cpu || thread_state.recorder)
      return false;
    char* pointers[kMaxOperands];
    uint32_t repeated = 0;
    const auto take = [&](const Tensor* operand, size_t k) {
      Storage* storage = operand->storage;
      if (storage->fate != Fate::Ready || storage->queues) [[unlikely]] {
        if (storage->fate == Fate::Promised || (k < outputs.size() && storage->queues))
          return false;
        if (storage->fate == Fate::Blank) give_bytes(storage);
      }
      pointers[k] = storage->data + operand->byte_offset();
      repeated |= uint32_t(operand->numel != numel) << k;
      return operand->contiguous && (operand->numel == numel || operand->numel == 1) &&
             operand->dtype == (plan.masks >> k & 1 ? DType::Bool : plan.computed) &&
             !operand->conj && !operand->neg && !operand->storage->shrunk;
    };
    if (plan.common != plan.computed || plan.result != outputs[0]->dtype) return false;
    // The inputs come first: if one is yet to be computed, the outputs had better stay blank.
    for (size_t i = 0, k = outputs.size(); i < values_.size(); ++i, ++k) {
      if (!is_tensor_[i]) {
        pointers[k] = numbers_[i].bytes;
        repeated |= 1u << k;
      } else if (!take(tensor(i), k)) {
        return false;
      }
    }
    for (size_t k = 0; k < outputs.size(); ++k) {
      if (!take(outputs[k], k)) return false;
    }
    plan.loop(pointers, repeated, numel);
    return true;
  }

  void check_devices() const {
    for (size_t i = 0; i < values_.size(); ++i) {
      if (!is_tensor_[i] || tensor(i)->device() == device) continue;
      if (tensor(i)->ndim > 0 || tensor(i)->device() != Device::Cpu) {
        fail(ErrorKind::Runtime, "expected all tensors on one device, but operand ", i + 1,
             " of shape ", text_of(tensor(i)->shape()), " is on ", text_of(tensor(i)->device()),
             " and another is on ", text_of(device));
      }
    }
  }

  static void check_category(const Declaration& declaration, DType dtype) {
    if (declaration.categories >> int(category(dtype)) & 1) return;
    if (!declaration.refusal) refuse_dtype(dtype);
    fail(ErrorKind::Runtime, "not supported for torch.", name_of(dtype), ": ",
         text_of(declaration.refusal));
  }

  void check_setting(const Declaration& declaration, size_t index, DType common) const {
    const Scalar& number = numbers_[index];
    const bool is_suited =
        number.dtype == DType::Bool
            ? common == DType::Bool || roles_[index] != Role::Multiple
            : category(number.dtype) <= std::max(category(common), Category::Integer);
    if (!is_suited) {
      fail(ErrorKind::Runtime, "argument '", text_of(declaration.parameters[index].name),
           "' cannot be ", text_of(number), " for tensors of torch.", name_of(common));
    }
    check_fits(number, compute_dtype(common));
  }

  std::span<PyObject* const> values_;
  const Role* roles_;
  bool is_tensor_[kMaxInputs];
  Scalar numbers_[kMaxInputs];
  Geometry geometries_[kMaxInputs];  // of the operands that have a say in the strides
  size_t geometry_count_ = 0;
  Promotion promotion_;
  bool all_in_order_ = true;  // contiguous, and of one shape
};

void check_target(const Call& call, const Tensor* target, DType result, const Inputs& inputs) {
  if (call.declaration.has(kSameOut) && call.out ? result != target->dtype
                                                 : !can_cast(result, target->dtype)) {
    fail(ErrorKind::Runtime, "result type torch.", name_of(result),
         " can't be cast to the desired output type torch.", name_of(target->dtype));
  }
  if (call.in_place && call.declaration.has(kToReal) && is_complex(target->dtype)) {
    fail(ErrorKind::Runtime, "the result is real, so it cannot replace a complex tensor");
  }
  if (target->device() != inputs.device) {
    fail(ErrorKind::Runtime, "the output is on ", text_of(target->device()),
         ", and the inputs are on ", text_of(inputs.device));
  }
  const bool is_input = std::ranges::count(call.arguments(), as_object(target)) > 0;
  if (is_input && !same_dims(target->shape(), inputs.layout.shape())) {
    fail(ErrorKind::Runtime, "output with shape ", text_of(target->shape()),
         " doesn't match the broadcast shape ", text_of(inputs.layout.shape()));
  }
}

}  // namespace

Ref<> call_pointwise(Call& call) {
  const Declaration& declaration = call.declaration;
  if (declaration.has(kNeedsTensor) && std::ranges::none_of(call.arguments(), is_tensor)) {
    fail(ErrorKind::Type, "one of the operands must be a Tensor, but all are numbers");
  }
  Inputs inputs(call.arguments(), declaration.roles.data());
  const DType common = inputs.common_dtype(declaration);
  const Formula::Loop& loop = declaration.formula->loop_for(common);
  if (!loop.run) refuse_dtype(common);
  const bool returns_mask = declaration.has(kToBool);
  const size_t count = declaration.outputs;
  const DType first_dtype = returns_mask               ? DType::Bool
                            : declaration.has(kToReal) ? real_dtype(common)
                                                       : common;
  const auto dtype_of = [&](size_t k) {
    return k == 0 ? first_dtype : declaration.second_dtype.value_or(common);
  };
  if (!call.in_place) inputs.choose_layout();
  if (!is_inexact(common)) inputs.check_divisors(common);

  Ref<Tensor> held[kMaxOutputs];
  Tensor* outputs[kMaxOutputs];
  const bool writes = call.in_place || call.out;
  if (writes) {
    const bool wants_grad = !call.out && requires_grad(call);
    const auto targets = call.out ? check_out(call) : std::span(call.values, count);
    if (targets.size() != count)
      fail(ErrorKind::Type, "argument 'out' must hold ", count, " tensors");
    // Single numbers on the CPU follow the output to its GPU.
    const Device wanted = expect_tensor(targets[0])->device();
    if (inputs.device == Device::Cpu && inputs.layout.ndim == 0 && wanted != Device::Meta) {
      inputs.device = wanted;
    }
    for (size_t k = 0; k < count; ++k) {
      outputs[k] = expect_tensor(targets[k]);
      check_write_allowed(outputs[k], wants_grad);
      check_target(call, outputs[k], dtype_of(k), inputs);
    }
    for (Tensor* output : std::span(outputs, count)) {
      if (call.out) resize_out(output, inputs.layout);
      make_writable(output, declaration.has(kExpandedOk));
      protect_inputs(call, output, call.in_place ? 1 : 0, true);
    }
  } else {
    for (size_t k = 0; k < count; ++k) {
      outputs[k] = held[k] = allocate_tensor(dtype_of(k), inputs.device, inputs.layout);
    }
  }

  const auto run = [&] { inputs.run(loop, common, first_dtype, returns_mask, {outputs, count}); };
  writes ? write_to({outputs, count}, start_write(call, outputs[0], common).get(), run) : run();
  Ref<> result = count > 1 ? make_tuple(count, [&](size_t k) { return share(outputs[k]); })
                 : writes  ? share(outputs[0])
                           : std::move(held[0]);
  if (!writes) record_results(call, result, common);
  return result;
}

DType pointwise_dtype(const Call& call) {
  return Inputs(call.arguments(), call.declaration.roles.data()).common_dtype(call.declaration);
}

Ref<> apply_formula(const Formula::Loop& loop, DType common, std::span<PyObject* const> values,
                    const Role* roles) {
  Inputs inputs(values, roles);
  inputs.choose_layout();
  Ref<Tensor> result = allocate_tensor(common, inputs.device, inputs.layout);
  Tensor* output = result;
  inputs.run(loop, common, common, false, {&output, 1});
  return result;
}

}  // namespace rl
