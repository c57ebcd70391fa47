// Reads and makes Python numbers, and walks nested lists of them.
#include "tensor/numbers.h"

#include <cmath>
#include <cstdio>
#include <limits>

namespace rl {
namespace {

template <class T>
Ref<> to_python(T value) {
  if constexpr (std::is_same_v<T, bool>) {
    return boolean(value);
  } else if constexpr (std::is_same_v<T, uint64_t>) {
    return own(PyLong_FromUnsignedLongLong(value));
  } else if constexpr (std::is_integral_v<T>) {
    return integer(value);
  } else if constexpr (kIsComplex<T>) {
    return own(PyComplex_FromDoubles(value.real, value.imag));
  } else {
    return own(PyFloat_FromDouble(value));
  }
}

template <class T>
Ref<> element(const Tensor* tensor, const char* address) {
  const T value = read<T>(address);
  if constexpr (kIsComplex<T>) {
    auto wide = convert<Complex<double>>(value);
    if (tensor->conj) wide.imag = -wide.imag;
    return to_python(tensor->neg ? -wide : wide);
  } else if constexpr (std::is_same_v<T, bool>) {
    return to_python(value);
  } else {
    return to_python(tensor->neg ? T(-value) : value);
  }
}

template <class T>
Ref<> nested_list(const Tensor* tensor, const char* address, int dim) {
  if (dim == tensor->ndim) return element<T>(tensor, address);
  const int64_t size = tensor->sizes[dim], step = tensor->strides()[dim] * int64_t(sizeof(T));
  Ref<> list = own(PyList_New(size));
  for (int64_t i = 0; i < size; ++i, address += step) {
    Ref<> item = dim + 1 == tensor->ndim ? element<T>(tensor, address)
                                         : nested_list<T>(tensor, address, dim + 1);
    PyList_SET_ITEM(list.get(), i, item.release());
  }
  return list;
}

double largest_finite(DType dtype) {
  switch (real_dtype(dtype)) {
    case DType::Float16:
      return 65504;
    case DType::BFloat16:
      return 0x1.fep127;
    case DType::Float32:
      return std::numeric_limits<float>::max();
    case DType::Float8E4M3:
      return 448;
    case DType::Float8E5M2:
      return 57344;
    default:
      return std::numeric_limits<double>::max();
  }
}

bool fits(const Scalar& scalar, DType dtype) {
  if (dtype == DType::Bool || dtype == scalar.dtype) return true;
  const auto value = scalar.to<Complex<double>>();
  if (value.imag != 0 && !is_complex(dtype)) return false;
  if (is_inexact(dtype)) {
    const auto too_large = [&](double part) {
      return std::isfinite(part) && std::abs(part) > largest_finite(dtype);
    };
    return !too_large(value.real) && !too_large(value.imag);
  }
  const double limit = std::ldexp(1.0, 8 * itemsize(dtype) - is_signed(dtype));
  if (is_inexact(scalar.dtype)) {
    return value.real >= (is_signed(dtype) ? -limit : 0) && value.real <= limit - 1;
  }
  return holds_integer(dtype, scalar) ||
         (!is_signed(dtype) && value.real < 0 && -value.real < limit);
}

bool is_plain_sequence(PyObject* object) {
  return PyList_CheckExact(object) || PyTuple_CheckExact(object);
}

// Checks the nesting, and raises `highest` to each number's category. False on a foreign object.
// Runs no Python code, so the lists are still the same when fill() walks them.
bool survey(PyObject* data, const Layout& layout, int dim, Category& highest) {
  if (dim == layout.ndim) {
    if (is_plain_sequence(data)) {
      fail(ErrorKind::Type, "the data is ragged: expected a number at dim ", dim, ", found a ",
           Py_TYPE(data)->tp_name);
    }
    highest = std::max(highest, PyFloat_CheckExact(data)  ? Category::Float
                                : PyLong_CheckExact(data) ? Category::Integer
                                : PyBool_Check(data)      ? Category::Bool
                                                          : Category::Complex);
    return is_plain_number(data);
  }
  if (is_plain_number(data)) {
    fail(ErrorKind::Type, "the data is ragged: expected a sequence of length ", layout.sizes[dim],
         " at dim ", dim, ", found a number");
  }
  if (!is_plain_sequence(data)) return false;
  if (int64_t(items(data).size()) != layout.sizes[dim]) {
    fail(ErrorKind::Value, "the data is ragged: expected a sequence of length ", layout.sizes[dim],
         " at dim ", dim, ", found one of length ", items(data).size());
  }
  for (PyObject* item : items(data)) {
    if (!survey(item, layout, dim + 1, highest)) return false;
  }
  return true;
}

template <class T>
T from_python(PyObject* number) {
  constexpr DType kDType = kDTypeOf<T>;
  if constexpr (is_inexact(kDType)) {
    if (PyFloat_CheckExact(number)) return convert<T>(PyFloat_AS_DOUBLE(number));
    if (PyComplex_CheckExact(number)) return to_scalar(number).to<T>();
    const double value = PyLong_AsDouble(number);
    if (value == -1 && PyErr_Occurred()) throw PythonError{};
    return convert<T>(value);
  } else if constexpr (kDType == DType::Bool) {
    return PyObject_IsTrue(number);
  } else {
    if (PyLong_CheckExact(number) && kDType != DType::UInt64) {
      int overflow;
      const long long value = PyLong_AsLongLongAndOverflow(number, &overflow);
      if (overflow) fail(ErrorKind::Value, "an integer in the data overflows 64 bits");
      if (int64_t(T(value)) == value) return T(value);
    }
    const Scalar scalar = to_scalar(number);
    check_fits(scalar, kDType);
    return scalar.to<T>();
  }
}

template <class T>
void fill(PyObject* data, int depth, char*& cursor) {
  for (PyObject* item : depth == 0 ? std::span(&data, 1) : items(data)) {
    if (depth > 1) {
      fill<T>(item, depth - 1, cursor);
    } else {
      write(cursor, from_python<T>(item));
      cursor += sizeof(T);
    }
  }
}

DType natural_dtype(Category category) {
  if (category == Category::Float) return default_dtype;
  if (category == Category::Complex) return complex_dtype(default_dtype);
  return category == Category::Bool ? DType::Bool : DType::Int64;
}

}  // namespace

Scalar to_scalar(PyObject* number) {
  if (PyFloat_CheckExact(number)) return Scalar::of(PyFloat_AS_DOUBLE(number));
  if (PyBool_Check(number)) return Scalar::of(number == Py_True);
  if (PyLong_Check(number)) {
    int overflow;
    const int64_t value = PyLong_AsLongLongAndOverflow(number, &overflow);
    if (!overflow) return Scalar::of(value);
    const uint64_t large = PyLong_AsUnsignedLongLong(number);
    if (!PyErr_Occurred()) return Scalar::of(large);
    PyErr_Clear();
    fail(ErrorKind::Overflow, "an integer argument overflows 64 bits");
  }
  if (!PyComplex_CheckExact(number)) {
    fail(ErrorKind::Type, "expected a number, not ", Py_TYPE(number)->tp_name);
  }
  return Scalar::of(
      Complex<double>(PyComplex_RealAsDouble(number), PyComplex_ImagAsDouble(number)));
}

DType natural_dtype(const Scalar& scalar) {
  return is_inexact(scalar.dtype) ? natural_dtype(category(scalar.dtype)) : scalar.dtype;
}

std::string text_of(const Scalar& scalar) {
  if (scalar.dtype == DType::Bool) return scalar.to<bool>() ? "True" : "False";
  if (scalar.dtype == DType::Int64) return std::to_string(scalar.to<int64_t>());
  if (scalar.dtype == DType::UInt64) return std::to_string(scalar.to<uint64_t>());
  const auto value = scalar.to<Complex<double>>();
  char text[64];
  is_complex(scalar.dtype) ? std::snprintf(text, sizeof text, "(%g%+gj)", value.real, value.imag)
                           : std::snprintf(text, sizeof text, "%g", value.real);
  return text;
}

bool holds_integer(DType dtype, const Scalar& scalar) {
  if (scalar.dtype == DType::UInt64) return dtype == DType::UInt64;
  const int64_t value = scalar.to<int64_t>();
  const int bits = std::min(8 * itemsize(dtype) - is_signed(dtype), 63);
  return value >> bits == 0 || (is_signed(dtype) && value >> bits == -1);
}

void check_fits(const Scalar& scalar, DType dtype) {
  if (!fits(scalar, dtype)) {
    fail(ErrorKind::Runtime, "the value ", text_of(scalar), " cannot be converted to torch.",
         name_of(dtype), " without overflow");
  }
}

Ref<> to_number(const Scalar& scalar) {
  Ref<> number;
  visit<bool, int64_t, uint64_t, double, Complex<double>>(
      scalar.dtype, [&]<class T>() { number = to_python(read<T>(scalar.bytes)); });
  return number;
}

Ref<> item_of(const Tensor* tensor) {
  if (tensor->storage->fate != Fate::Ready) settle(tensor);
  if (tensor->numel != 1) {
    fail(ErrorKind::Runtime, "item(): a tensor with ", tensor->numel,
         " elements cannot be converted to a number");
  }
  if (tensor->device() == Device::Meta)
    fail(ErrorKind::Runtime, "item(): a meta tensor has no data");
  return visit_any(tensor->dtype, [&]<class T>() { return element<T>(tensor, host_data(tensor)); });
}

Ref<> to_list(const Tensor* tensor) {
  // Making lists can run finalizers, which must not move the data or change its shape.
  const Ref<Tensor> alias = alias_of(tensor);
  const char* data = host_data(alias);
  struct Pin {
    Storage* storage;
    ~Pin() { --storage->pins; }
  } pin{alias->storage};
  ++pin.storage->pins;
  return visit_any(alias->dtype, [&]<class T>() { return nested_list<T>(alias, data, 0); });
}

Ref<> from_list(PyObject* data, const DType* requested) {
  Layout layout;
  for (PyObject* first = data; is_plain_sequence(first); first = items(first)[0]) {
    if (layout.ndim == kMaxDims) {
      fail(ErrorKind::Value, "the data is nested more than ", kMaxDims,
           " deep; does a list contain itself?");
    }
    layout.push_back(items(first).size(), 0);
    if (items(first).empty()) break;
  }
  layout.make_contiguous();
  const int64_t numel = checked_numel(layout.shape());
  // Lists that repeat one another can describe more than memory holds: find out before the walk.
  if (numel > int64_t(1) << 28) new_storage(numel, Device::Cpu);
  Category highest = numel == 0 ? Category::Float : Category::Bool;
  if (!survey(data, layout, 0, highest)) return none();
  const DType dtype = requested ? *requested : natural_dtype(highest);
  if (highest == Category::Complex && !is_complex(dtype) && dtype != DType::Bool) {
    fail(ErrorKind::Type, "complex data cannot be stored as torch.", name_of(dtype));
  }
  Ref<Tensor> tensor = new_tensor(dtype, Device::Cpu, layout);
  char* cursor = tensor->storage->data;
  visit_any(dtype, [&]<class T>() { fill<T>(data, layout.ndim, cursor); });
  return tensor;
}

}  // namespace rl
