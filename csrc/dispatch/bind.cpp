// Matches a call's arguments to an operator's parameters. Values that are already in their accepted
// form pass here; Python converts the rest.
#include <functional>

#include "dispatch/op.h"
#include "dispatch/overrides.h"
#include "tensor/numbers.h"

namespace rl {
namespace {

// NumPy's names, which every operator also takes, and one that Python reserves.
constexpr std::pair<const char*, const char*> kSynonyms[] = {
    {"axis", "dim"}, {"keepdims", "keepdim"}, {"x", "input"},   {"a", "input"},
    {"x1", "input"}, {"x2", "other"},         {"from", "from_"}};

bool is_int64(PyObject* value) {
  int64_t number;
  return PyLong_CheckExact(value) && read_int(value, number);
}

// Programs repeat the same few sizes and dims, and finding their tuple is quicker than making it.
Ref<> gathered(std::span<PyObject* const> values) {
  constexpr int kBits = 8;
  static PyObject* recent[1 << kBits];
  uint64_t hash = 0;
  for (PyObject* value : values) hash = (hash + uintptr_t(value)) * 0x9e3779b97f4a7c15;
  PyObject*& known = recent[hash >> (64 - kBits)];
  if (known && std::ranges::equal(items(known), values, std::equal_to{})) return share(known);
  Ref<> tuple = make_tuple(values.size(), [&](size_t i) { return share(values[i]); });
  // Anything else may be large, and must not outlive its call.
  if (values.size() <= kMaxDims && std::ranges::all_of(values, is_int64))
    replace(known, tuple.get());
  return tuple;
}

bool note_tensor(Call& call, PyObject* value) {
  if (Py_TYPE(value) == tensor_type) return true;
  if (!is_tensor(value)) return false;
  call.has_subclass |= has_override(value);
  return true;
}

bool is_accepted(Call& call, const Parameter& parameter, PyObject* value) {
  const auto is_tuple_of = [&](const auto& accepted) {
    return PyTuple_Check(value) && std::ranges::all_of(items(value), accepted);
  };
  switch (parameter.accepts) {
    case Accepts::Tensor:
      return note_tensor(call, value);
    case Accepts::TensorOrNumber:
      return note_tensor(call, value) || is_plain_number(value);
    case Accepts::Mask:
      return note_tensor(call, value) && as_tensor(value)->dtype == DType::Bool;
    case Accepts::Number:
      return is_plain_number(value);
    case Accepts::Integer:
      return is_int64(value);
    case Accepts::Float:
      return PyFloat_CheckExact(value);
    case Accepts::Integers:
    case Accepts::Dims:
      return is_tuple_of(is_int64);
    case Accepts::Tensors:
      return is_tuple_of([&](PyObject* item) { return note_tensor(call, item); });
    case Accepts::OptionalTensors:
      return is_tuple_of(
          [&](PyObject* item) { return item == Py_None || note_tensor(call, item); });
    case Accepts::Instance:
      return as_object(Py_TYPE(value)) == parameter.type;
    case Accepts::Anything:
      note_tensor(call, value);
      return true;
  }
  return false;
}

[[gnu::noinline]] PyObject* convert(Call& call, const Parameter& parameter, PyObject* value) {
  Ref<> converted;
  if (parameter.accepts == Accepts::Dims && PyLong_CheckExact(value)) {
    converted = gathered({&value, 1});
  } else if (parameter.accepts == Accepts::Float && is_int64(value)) {
    converted = own(PyNumber_Float(value));
  } else if (PyList_CheckExact(value)) {
    converted = own(PyList_AsTuple(value));
  }
  if (!converted || !is_accepted(call, parameter, converted)) {
    converted = rl::call(parameter.convert, value);
    if (converted != parameter.default_value && !is_accepted(call, parameter, converted)) {
      fail(ErrorKind::Type, "argument '", text_of(parameter.name), "' cannot be a ",
           Py_TYPE(value)->tp_name);
    }
  }
  return call.hold(std::move(converted));
}

[[gnu::noinline]] int find_by_text(const Declaration& declaration, PyObject* keyword) {
  const auto index_of = [&](const char* name) {
    for (size_t i = 0; i < declaration.parameters.size(); ++i) {
      if (PyUnicode_CompareWithASCIIString(declaration.parameters[i].name, name) == 0)
        return int(i);
    }
    return -1;
  };
  const char* text = text_of(keyword);
  int index = index_of(text);
  for (const auto& [synonym, name] : kSynonyms) {
    if (index < 0 && std::strcmp(text, synonym) == 0) index = index_of(name);
  }
  return index;
}

int find_parameter(const Declaration& declaration, PyObject* keyword) {
  for (size_t i = 0; i < declaration.parameters.size(); ++i) {
    if (declaration.parameters[i].name == keyword) return int(i);
  }
  return find_by_text(declaration, keyword);
}

void accept_all(Call& call) {
  PyObject** slot = call.values;
  for (const Parameter& parameter : call.declaration.parameters) {
    PyObject*& value = *slot++;
    if (!value) {
      value = parameter.default_value;
      if (!value) fail(ErrorKind::Type, "missing the argument '", text_of(parameter.name), "'");
    } else if (!is_accepted(call, parameter, value) && value != parameter.default_value &&
               !(value == Py_None && parameter.optional)) {
      value = convert(call, parameter, value);
    }
  }
}

void take_positional(Call& call, PyObject* const* args, int count) {
  const int total = int(call.declaration.parameters.size());
  for (int i = 0; i < total; ++i) call.values[i] = i < count ? args[i] : nullptr;
}

}  // namespace

void bind(Call& call, PyObject* const* args, Py_ssize_t count, PyObject* keywords) {
  const Declaration& declaration = call.declaration;
  const bool is_method = call.op->form & kAsMethod;
  if (is_method && (count == 0 || !is_tensor(args[0]))) {
    fail(ErrorKind::Type, "a method of Tensor needs a Tensor as its first argument");
  }
  const int last = declaration.positional - 1;
  // zeros(2, 3) and x.view(2, 3): a lone list of integers may be spread out.
  const bool spread = last == is_method && count > last &&
                      declaration.parameters[last].accepts == Accepts::Integers &&
                      !PyTuple_Check(args[last]) && !PyList_Check(args[last]);
  if (spread) {
    take_positional(call, args, last);
    call.values[last] = call.hold(gathered({args + last, args + count}));
  } else if (count > declaration.positional) {
    fail(ErrorKind::Type, "takes ", declaration.positional - is_method,
         " positional arguments at most, but got ", count - is_method);
  } else {
    take_positional(call, args, int(count));
  }
  if (keywords) {
    for (PyObject* keyword : items(keywords)) {
      const int index = find_parameter(declaration, keyword);
      if (index < 0 || (is_method && index == declaration.out_index)) {
        fail(ErrorKind::Type, "got an unexpected keyword argument '", text_of(keyword), "'");
      }
      if (call.values[index]) {
        fail(ErrorKind::Type, "got multiple values for the argument '", text_of(keyword), "'");
      }
      call.values[index] = args[count++];
    }
  }
  if ((call.op->form & kAsReflected) && call.values[1]) std::swap(call.values[0], call.values[1]);
  accept_all(call);
  if (declaration.out_index >= 0 && call.values[declaration.out_index] != Py_None) {
    call.out = call.values[declaration.out_index];
  }
}

void bind_in_order(Call& call, std::span<PyObject*> args) {
  take_positional(call, args.data(), int(args.size()));
  accept_all(call);
}

}  // namespace rl
