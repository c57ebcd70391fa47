// Tensor's native members are shortcuts of operators. Where a subclass, a mode or a layer may want
// to see the call, it goes to the operator, whose body is the member without this check.
#pragma once

#include <utility>

#include "dispatch/layers.h"
#include "dispatch/overrides.h"
#include "tensor/entries.h"

namespace rl {

class Member {
 public:
  constexpr Member(const char* name = nullptr, Form form = kAsMethod) : name_(name), form_(form) {}

  // `others` are the arguments that may be tensors too.
  bool is_intercepted(PyObject* self, std::span<PyObject* const> others = {}) {
    if (!interception_used && Py_TYPE(self) == tensor_type && others.empty()) [[likely]]
      return false;
    return is_watched(self, others);
  }

  // Calls the operator.
  Ref<> call(PyObject* self, PyObject* const* args = nullptr, Py_ssize_t count = 0,
             PyObject* keywords = nullptr) {
    SmallVector<PyObject*, 4> all;
    all.push_back(self);
    all.append({args, size_t(count + (keywords ? items(keywords).size() : 0))});
    return call_with(op(), all.begin(), count + 1, keywords);
  }

 private:
  [[gnu::noinline]] bool is_watched(PyObject* self, std::span<PyObject* const> others) {
    if (has_override(self) || any_within(others, has_override, 1)) return true;
    if (!interception_used) return false;
    if (thread_state.function_modes) return true;
    if (!has_layer(as_tensor(self)) && !has_layer(others)) return false;
    return thread_state.queries_offered ||
           !Call(reinterpret_cast<Op*>(op()), false).declaration.has(kQuery);
  }

  PyObject* op() {
    static Imported find("member_operator");
    if (!op_) op_ = rl::call(find, own(PyUnicode_FromString(name_)), integer(form_)).release();
    return op_;
  }

  const char* name_;
  Form form_;
  PyObject* op_ = nullptr;
};

// The entry of kRaw[kIndex] with the check. It takes no arguments, or any with keywords.
template <PyMethodDef* kRaw, size_t kIndex>
PyMethodDef checked_method() {
  static constinit Member member;
  const PyMethodDef& raw = kRaw[kIndex];
  if (!raw.ml_name) return raw;
  member = Member(raw.ml_name);
  const auto without_arguments = +[](PyObject* self, PyObject*) {
    if (!interception_used && Py_TYPE(self) == tensor_type)
      return kRaw[kIndex].ml_meth(self, nullptr);
    return guarded([&] {
      return member.is_intercepted(self) ? member.call(self)
                                         : own(kRaw[kIndex].ml_meth(self, nullptr));
    });
  };
  const auto with_arguments = +[](PyObject* self, PyObject* const* args, Py_ssize_t count,
                                  PyObject* keywords) {
    using Function = PyObject* (*)(PyObject*, PyObject* const*, Py_ssize_t, PyObject*);
    const auto function = reinterpret_cast<Function>(reinterpret_cast<void*>(kRaw[kIndex].ml_meth));
    return guarded([&] {
      return member.is_intercepted(self) ? member.call(self, args, count, keywords)
                                         : own(function(self, args, count, keywords));
    });
  };
  return raw.ml_flags == METH_NOARGS
             ? raw_entry(raw.ml_name, raw.ml_doc, raw.ml_flags, without_arguments)
             : raw_entry(raw.ml_name, raw.ml_doc, raw.ml_flags, with_arguments);
}

template <PyMethodDef* kRaw, size_t... kIndices>
PyMethodDef* checked_methods(std::index_sequence<kIndices...>) {
  static PyMethodDef table[] = {checked_method<kRaw, kIndices>()...};
  return table;
}

// `raw` with the checks.
inline PyGetSetDef checked_property(const PyGetSetDef& raw) {
  struct Checks {
    PyGetSetDef raw;
    Member getting, setting;
  };
  const getter get = [](PyObject* self, void* closure) {
    Checks& checks = *static_cast<Checks*>(closure);
    if (!interception_used && Py_TYPE(self) == tensor_type) return checks.raw.get(self, nullptr);
    return guarded([&] {
      return checks.getting.is_intercepted(self) ? checks.getting.call(self)
                                                 : own(checks.raw.get(self, nullptr));
    });
  };
  const setter set = [](PyObject* self, PyObject* value, void* closure) {
    Checks& checks = *static_cast<Checks*>(closure);
    if (!value) value = Py_None;
    return guarded([&] {
      if (checks.setting.is_intercepted(self)) return void(checks.setting.call(self, &value, 1));
      check(checks.raw.set(self, value, nullptr));
    });
  };
  return {raw.name, get, raw.set ? set : nullptr, raw.doc,
          new Checks{raw, {raw.name, kAsGetter}, {raw.name, kAsSetter}}};
}

}  // namespace rl
