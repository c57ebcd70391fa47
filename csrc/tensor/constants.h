// The Python objects that stand for dtypes and devices. Their classes are written in Python.
#pragma once

#include "tensor/state.h"

namespace rl {

inline Imported dtype_objects("dtypes");
inline Imported device_objects("devices");
inline Imported size_class("Size");

inline PyObject* dtype_object(DType dtype) { return items(dtype_objects)[int(dtype)]; }
inline PyObject* device_object(Device device) { return items(device_objects)[int(device)]; }

inline std::string text_of(Device device) {
  return text_of(own(PyObject_Str(device_object(device))).get());
}

inline int code_of(PyObject* object, PyObject* table, const char* expected) {
  const auto known = items(table);
  for (size_t code = 0; code < known.size(); ++code) {
    if (known[code] == object) return int(code);
  }
  fail(ErrorKind::Type, "expected ", expected, ", not ", Py_TYPE(object)->tp_name);
}

inline DType expect_dtype(PyObject* object) {
  return DType(code_of(object, dtype_objects, "a dtype"));
}

inline Device expect_device(PyObject* object) {
  return Device(code_of(object, device_objects, "an available device"));
}

}  // namespace rl
