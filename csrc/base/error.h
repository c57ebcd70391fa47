// The exception that C++ code throws. The Python boundary turns it into the class of that name.
#pragma once

#include <string>
#include <string_view>
#include <type_traits>

namespace rl {

enum class ErrorKind { Runtime, Index, Value, Type, Overflow, NotImplemented };

struct Error {
  ErrorKind kind;
  std::string message;
};

template <class Part>
void append_part(std::string& text, const Part& part) {
  if constexpr (std::is_arithmetic_v<Part>) {
    text += std::to_string(part);
  } else {
    text += part;
  }
}

// Throws the concatenation of `parts`. The operator's name is added on the way out.
template <class... Parts>
[[noreturn, gnu::cold, gnu::noinline]] void fail(ErrorKind kind, const Parts&... parts) {
  std::string text;
  (append_part(text, parts), ...);
  throw Error{kind, std::move(text)};
}

}  // namespace rl
