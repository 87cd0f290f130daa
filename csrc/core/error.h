// Errors, which reach Python as the exception type that they name.
#pragma once

#include <exception>
#include <string_view>

#include "core/array_ref.h"
#include "core/scalar.h"

namespace rushlight {

enum class ErrorKind : uint8_t { Runtime, Index, Value, Type, NotImplemented, Overflow, Buffer };

// Holds no Python object, so a worker thread may throw it.
class Error : public std::exception {
 public:
  static constexpr int kLongestMessage = 1023;

  Error(ErrorKind kind, std::string_view message);
  ErrorKind kind() const { return kind_; }
  const char* what() const noexcept override { return message_; }

 private:
  ErrorKind kind_;
  char message_[kLongestMessage + 1];
};

// Thrown when a Python exception is already set.
class PythonError : public std::exception {
 public:
  const char* what() const noexcept override;
};

// One piece of a message. Formatting it is left to one function, out of line.
struct MessagePart {
  enum Kind : uint8_t { kText, kNumber, kList, kDtype } kind;
  union {
    std::string_view text;
    Scalar number;
    IntArrayRef list;
    ScalarType dtype;
  };

  MessagePart(const char* value) : kind(kText), text(value) {}
  MessagePart(std::string_view value) : kind(kText), text(value) {}
  MessagePart(ScalarType value) : kind(kDtype), dtype(value) {}
  template <class T>
    requires requires(const T& value) { value.size(); }
  MessagePart(const T& value) {
    if constexpr (std::is_convertible_v<T, IntArrayRef>) kind = kList, list = value;
    else kind = kText, text = value;
  }
  template <class T>
    requires(std::is_arithmetic_v<T> || std::is_same_v<T, Scalar>)
  MessagePart(T value) : kind(kNumber), number(value) {}
};

[[noreturn]] RL_COLD void fail(ErrorKind kind, std::initializer_list<MessagePart> message);
[[noreturn]] RL_COLD void fail_with_python_error();
// Issues a UserWarning, which can run any Python code: call it before looking at shapes, or last.
RL_COLD void warn(std::initializer_list<MessagePart> message);
// Inside a catch block: makes the C++ exception in flight the current Python exception.
RL_COLD void set_python_error();

#define RL_FAIL(kind, ...) ::rushlight::fail(::rushlight::ErrorKind::kind, {__VA_ARGS__})
#define RL_CHECK_AS(kind, condition, ...)                      \
  do {                                                         \
    if (RL_UNLIKELY(!(condition))) RL_FAIL(kind, __VA_ARGS__); \
  } while (false)
#define RL_CHECK(...) RL_CHECK_AS(Runtime, __VA_ARGS__)
#define RL_CHECK_INDEX(...) RL_CHECK_AS(Index, __VA_ARGS__)
#define RL_CHECK_VALUE(...) RL_CHECK_AS(Value, __VA_ARGS__)
#define RL_CHECK_TYPE(...) RL_CHECK_AS(Type, __VA_ARGS__)

}  // namespace rushlight
