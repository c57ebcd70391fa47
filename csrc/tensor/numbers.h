// Between Python numbers or nested lists of them, and elements.
#pragma once

#include "base/scalar.h"
#include "tensor/tensor.h"

namespace rl {

// A bool, int, float or complex, and no subclass of one.
inline bool is_plain_number(PyObject* object) {
  return PyFloat_CheckExact(object) || PyLong_CheckExact(object) || PyBool_Check(object) ||
         PyComplex_CheckExact(object);
}

Scalar to_scalar(PyObject* number);
Ref<> to_number(const Scalar& scalar);
// The dtype that a number has when nothing else decides.
DType natural_dtype(const Scalar& scalar);
std::string text_of(const Scalar& scalar);
// Whether an integer dtype holds exactly this integer.
bool holds_integer(DType dtype, const Scalar& scalar);
// Refuses a value that would overflow. A small negative integer may wrap into an unsigned type.
void check_fits(const Scalar& scalar, DType dtype);

Ref<> item_of(const Tensor* tensor);
Ref<> to_list(const Tensor* tensor);
// A CPU tensor from nested lists and tuples of plain numbers, or None if `data` holds anything
// else. Without `dtype`, it is inferred.
Ref<> from_list(PyObject* data, const DType* dtype);

}  // namespace rl
