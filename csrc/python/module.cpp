// The module itself, and its settings.
#include "python/module.h"

#include "autograd/node.h"
#include "cpu/parallel.h"
#include "dispatch/deferral.h"
#include "dispatch/op.h"
#include "dispatch/wrappers.h"
#include "tensor/constants.h"

namespace rl {

extern const char* const kFormulaHash;  // generated

namespace {

// Each setting is one function: it returns the old value, and sets a new one if given.
Ref<> exchange_flag(bool& flag, Arguments args) {
  return boolean(args.count ? std::exchange(flag, args.flag(0)) : flag);
}

Ref<> exchange_device(Device& device, Arguments args) {
  return share(device_object(args.count ? std::exchange(device, expect_device(args[0])) : device));
}

Ref<> exchange_object(PyObject*& slot, Arguments args) {
  Ref<> old = or_none(slot);
  if (args.count) replace(slot, args.optional(0));
  return old;
}

// Pushing a mode or a layer makes every later call look for one.
Ref<> exchange_stack(PyObject*& slot, Arguments args) {
  if (PyObject* stack = args.optional(0)) {
    if (!PyTuple_CheckExact(stack) || items(stack).size() != 2) {
      fail(ErrorKind::Type, "a stack is None, or a pair of its top and the rest");
    }
    interception_used = true;
  }
  return exchange_object(slot, args);
}

Ref<> dtype_row(int code) {
  const DTypeInfo& info = kDTypes[code];
  return pack_tuple(own(PyUnicode_FromString(info.name)), integer(info.itemsize),
                    integer(1 << int(info.category)), boolean(info.is_signed));
}

PyMethodDef functions[] = {
    function_entry<make_op>("make_op"),
    function_entry("grad_enabled",
                   [](Arguments args) { return exchange_flag(thread_state.grad_enabled, args); }),
    function_entry("inference_enabled",
                   [](Arguments args) { return exchange_flag(thread_state.inference, args); }),
    function_entry(
        "overrides_enabled",
        [](Arguments args) { return exchange_flag(thread_state.overrides_enabled, args); }),
    function_entry("shortcuts_enabled",
                   [](Arguments args) { return exchange_flag(shortcuts_enabled, args); }),
    function_entry("anomaly_enabled",
                   [](Arguments args) { return exchange_flag(anomaly_detection, args); }),
    function_entry(
        "default_dtype",
        [](Arguments args) {
          return share(dtype_object(args.count ? std::exchange(default_dtype, expect_dtype(args[0]))
                                               : default_dtype));
        }),
    function_entry(
        "default_device",
        [](Arguments args) { return exchange_device(thread_state.default_device, args); }),
    function_entry("note_stream",
                   [](Arguments args) { return exchange_object(note_stream, args); }),
    function_entry("current_operation", [](Arguments) { return or_none(thread_state.operation); }),
    function_entry<call_deferring>("call_deferring"),
    function_entry("run_queue", [](Arguments) { run_queue("the GPU was to catch up"); }),
    function_entry(
        "fewest_deferred",
        [](Arguments args) { return integer(std::exchange(fewest_deferred, to_int64(args[0]))); }),
    function_entry("fusion_report",
                   [](Arguments args) {
                     if (args.optional(0) && !PyList_Check(args[0]))
                       fail(ErrorKind::Type, "expected a list");
                     return exchange_object(fusion_report, args);
                   }),
    function_entry("pack_saved",
                   [](Arguments args) { return exchange_object(thread_state.pack_saved, args); }),
    function_entry("casts",
                   [](Arguments args) { return exchange_object(thread_state.casts, args); }),
    function_entry(
        "function_modes",
        [](Arguments args) { return exchange_stack(thread_state.function_modes, args); }),
    function_entry("layers",
                   [](Arguments args) { return exchange_stack(thread_state.layers, args); }),
    function_entry(
        "queries_offered",
        [](Arguments args) { return exchange_flag(thread_state.queries_offered, args); }),
    function_entry("thread_count",
                   [](Arguments args) {
                     const int old = thread_count();
                     if (args.count)
                       set_thread_count(int(std::min<int64_t>(to_int64(args[0]), INT32_MAX)));
                     return integer(old);
                   }),
    function_entry("set_flush_denormal",
                   [](Arguments args) { return boolean(set_flush_denormal(args.flag(0))); }),
    {}};

PyModuleDef definition = {PyModuleDef_HEAD_INIT,
                          "rushlight._core",
                          nullptr,
                          -1,
                          functions,
                          nullptr,
                          nullptr,
                          nullptr,
                          nullptr};

}  // namespace
}  // namespace rl

PyMODINIT_FUNC PyInit__core() {
  using namespace rl;
  return guarded([] {
    Ref<> module = own(PyModule_Create(&definition));
    add_storage_type(module);
    add_tensor_type(module);
    add_node_type(module);
    add_op_types(module);
    add_switch_type(module);
    add_sizes_type(module);
    add_module_calls(module);
    add_tensor_functions(module);
    add_wrapper_functions(module);
    add_graph_functions(module);
    add_dlpack_functions(module);
    check(PyModule_AddObjectRef(module, "DTYPES", make_tuple(kDTypeCount, dtype_row).get()));
    check(PyModule_AddStringConstant(module, "ISA", name_of(active_isa())));
    check(PyModule_AddStringConstant(module, "FORMULA_HASH", kFormulaHash));
    return module;
  });
}
