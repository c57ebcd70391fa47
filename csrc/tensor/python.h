// The thin layer over CPython's API: owned references, errors, and calls back into the package.
#pragma once

#define PY_SSIZE_T_CLEAN
#include <Python.h>

#include <span>
#include <utility>

#include "base/error.h"

namespace rl {

// Thrown when a Python exception is already set.
struct PythonError {};

template <class T>
PyObject* as_object(T* pointer) {
  return reinterpret_cast<PyObject*>(const_cast<std::remove_const_t<T>*>(pointer));
}

template <class T = PyObject>
class Ref {
 public:
  Ref() = default;
  explicit Ref(T* owned) : pointer_(owned) {}
  Ref(Ref&& other) noexcept : pointer_(other.release()) {}
  template <class Other>
    requires std::is_same_v<T, PyObject>
  Ref(Ref<Other>&& other) : pointer_(as_object(other.release())) {}
  Ref& operator=(Ref&& other) noexcept {
    std::swap(pointer_, other.pointer_);
    return *this;
  }
  ~Ref() { Py_XDECREF(as_object(pointer_)); }

  T* get() const { return pointer_; }
  T* operator->() const { return pointer_; }
  operator T*() const& { return pointer_; }
  std::span<T*> as_span() const { return {const_cast<T**>(&pointer_), 1}; }
  T* release() { return std::exchange(pointer_, nullptr); }

 private:
  T* pointer_ = nullptr;
};

// Takes over the result of an API call, which is null on failure.
inline Ref<> own(PyObject* result) {
  if (!result) throw PythonError{};
  return Ref<>(result);
}

template <class T>
T* new_reference(T* pointer) {
  Py_XINCREF(as_object(pointer));
  return pointer;
}

template <class T>
Ref<T> share(T* pointer) {
  return Ref<T>(new_reference(pointer));
}

// Stores a new reference to `value` in a field, and drops the old one last.
template <class T>
void replace(T*& field, std::type_identity_t<T>* value) {
  Ref<T> old(std::exchange(field, new_reference(value)));
}

inline int check(int status) {
  if (status < 0) throw PythonError{};
  return status;
}

inline Ref<> none() { return share(Py_None); }
inline Ref<> boolean(bool value) { return share(value ? Py_True : Py_False); }
inline Ref<> integer(int64_t value) { return own(PyLong_FromLongLong(value)); }
template <class T>
Ref<> or_none(T* pointer) {
  return share(pointer ? as_object(pointer) : Py_None);
}

// Reads an int of one digit, which nearly all are, without a call.
inline bool read_small_int(PyObject* number, int64_t& value) {
  auto* digits = reinterpret_cast<PyLongObject*>(number);
#if PY_VERSION_HEX >= 0x030c0000
  return PyUnstable_Long_IsCompact(digits) && (value = PyUnstable_Long_CompactValue(digits), true);
#else
  return size_t(Py_SIZE(number) + 1) < 3 && (value = Py_SIZE(number) * digits->ob_digit[0], true);
#endif
}

// False if an exact int does not fit.
inline bool read_int(PyObject* number, int64_t& value) {
  int overflow = 0;
  if (!read_small_int(number, value)) value = PyLong_AsLongLongAndOverflow(number, &overflow);
  return !overflow;
}

inline int64_t to_int64(PyObject* number) {
  const long long value = PyLong_AsLongLong(number);
  if (value == -1 && PyErr_Occurred()) throw PythonError{};
  return value;
}

// Valid as long as the str lives.
inline const char* text_of(PyObject* string) {
  const char* text = PyUnicode_AsUTF8(string);
  if (!text) throw PythonError{};
  return text;
}

// The items of a list or a tuple. A list's are valid only until Python code runs.
inline std::span<PyObject*> items(PyObject* sequence) {
  return {PySequence_Fast_ITEMS(sequence), size_t(PySequence_Fast_GET_SIZE(sequence))};
}

// A tuple, or an instance of a subclass of tuple, of make(0) ... make(count - 1).
template <class Make>
Ref<> make_tuple(Py_ssize_t count, const Make& make, PyObject* subclass = nullptr) {
  auto* type = reinterpret_cast<PyTypeObject*>(subclass);
  Ref<> tuple = own(type ? type->tp_alloc(type, count) : PyTuple_New(count));
  for (Py_ssize_t i = 0; i < count; ++i) PyTuple_SET_ITEM(tuple.get(), i, Ref<>(make(i)).release());
  return tuple;
}

inline Ref<> tuple_of(std::span<const int64_t> values, PyObject* subclass = nullptr) {
  return make_tuple(values.size(), [&](Py_ssize_t i) { return integer(values[i]); }, subclass);
}

template <class T>
PyObject* as_object(const Ref<T>& reference) {
  return as_object(reference.get());
}

template <class... Objects>
Ref<> pack_tuple(const Objects&... objects) {
  return own(PyTuple_Pack(sizeof...(objects), as_object(objects)...));
}

[[noreturn]] void sleep_forever();

// Makes an API call that may wait for the GIL. At exit, Python before 3.14 ends a daemon thread
// there by unwinding its stack, and our destructors would run without the GIL. It sleeps instead.
template <class Call>
auto into_python(const Call& api_call) {
  try {
    return api_call();
  } catch (...) {
    sleep_forever();
  }
}

inline Ref<> call_with(PyObject* function, PyObject* const* values, size_t count,
                       PyObject* keywords = nullptr) {
  return own(into_python([&] { return PyObject_Vectorcall(function, values, count, keywords); }));
}

inline Ref<> call_with_tuple(PyObject* function, PyObject* values, PyObject* named = nullptr) {
  return own(into_python([&] { return PyObject_Call(function, values, named); }));
}

inline Ref<> call_method(PyObject* self, const char* name) {
  return own(into_python([&] { return PyObject_CallMethod(self, name, nullptr); }));
}

template <class... Arguments>
Ref<> call(PyObject* function, const Arguments&... arguments) {
  PyObject* stack[] = {nullptr, as_object(arguments)...};
  return call_with(function, stack + 1, sizeof...(arguments) | PY_VECTORCALL_ARGUMENTS_OFFSET);
}

// A name in the package's table of late bindings, or in `module`, found when it is first needed.
class Imported {
 public:
  constexpr explicit Imported(const char* name, const char* module = "rushlight._base.late")
      : module_(module), name_(name) {}
  operator PyObject*() { return value_ ? value_ : load(); }

 private:
  PyObject* load();

  const char *module_, *name_;
  PyObject* value_ = nullptr;
};

// Calls destroy(object), or if many such calls are nested, leaves it to the one around it. A long
// chain of objects that each keep the next alive then dies without overflowing the stack.
void destroy_in_turn(PyObject* object, void (*destroy)(PyObject*));

// Sets the Python exception that matches the C++ exception being handled.
void set_python_error();

// Takes the Python exception that is set, so that Python can be called before it is raised again.
Ref<> take_exception();
[[noreturn]] void raise_again(PyObject* exception);

// Runs `body` at the boundary with Python, where no C++ exception may pass.
template <class Body>
auto guarded(const Body& body) noexcept {
  constexpr bool kReturnsStatus = std::is_void_v<decltype(body())>;
  try {
    if constexpr (kReturnsStatus) {
      body();
      return 0;
    } else {
      return Ref<>(body()).release();
    }
  } catch (...) {
    set_python_error();
    if constexpr (kReturnsStatus) {
      return -1;
    } else {
      return static_cast<PyObject*>(nullptr);
    }
  }
}

// The positional arguments of a native function. Reading past the end is a TypeError.
struct Arguments {
  PyObject* const* values;
  Py_ssize_t count;

  PyObject* operator[](Py_ssize_t index) const {
    if (index >= count) fail(ErrorKind::Type, "missing argument ", index + 1);
    return values[index];
  }
  // Null when the argument is absent or None.
  PyObject* optional(Py_ssize_t index) const {
    return index < count && values[index] != Py_None ? values[index] : nullptr;
  }
  bool flag(Py_ssize_t index) const { return check(PyObject_IsTrue((*this)[index])); }
};

// Sets a variable for the length of a scope.
template <class T>
class Override {
 public:
  Override(T& variable, std::type_identity_t<T> value)
      : variable_(variable), previous_(std::exchange(variable, value)) {}
  Override(const Override&) = delete;
  ~Override() { variable_ = previous_; }

 private:
  T& variable_;
  T previous_;
};

}  // namespace rl
