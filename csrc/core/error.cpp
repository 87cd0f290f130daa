#include "core/error.h"

#include <cstdio>
#include <new>
#include <stdexcept>
#include <string>

#include "core/dispatch.h"
#include "core/object.h"

namespace rushlight {
namespace {

std::string describe(Scalar number) {
  if (number.isBoolean()) return number.toBool() ? "True" : "False";
  if (number.type() == ScalarType::UInt64) return std::to_string(number.cast<uint64_t>());
  if (number.isIntegral(false)) return std::to_string(number.cast<int64_t>());
  char text[64];
  const Complex<double> value = number.toComplexDouble();
  if (number.isComplex()) std::snprintf(text, sizeof text, "(%g%+gj)", value.re, value.im);
  else std::snprintf(text, sizeof text, "%g", value.re);
  return text;
}

std::string join(std::initializer_list<MessagePart> parts) {
  std::string message;
  for (const MessagePart& part : parts) {
    switch (part.kind) {
      case MessagePart::kText: message += part.text; break;
      case MessagePart::kNumber: message += describe(part.number); break;
      case MessagePart::kDtype: message.append("torch.").append(name_of(part.dtype)); break;
      case MessagePart::kList:
        message += '[';
        for (int64_t i = 0; i < part.list.size(); ++i) {
          message.append(i ? ", " : "").append(std::to_string(part.list[i]));
        }
        message += ']';
    }
  }
  return message;
}

PyObject* python_type(ErrorKind kind) {
  PyObject* const types[] = {PyExc_RuntimeError, PyExc_IndexError,          PyExc_ValueError,
                             PyExc_TypeError,    PyExc_NotImplementedError, PyExc_OverflowError,
                             PyExc_BufferError};
  return types[static_cast<int>(kind)];
}

}  // namespace

Error::Error(ErrorKind kind, std::string_view message) : kind_(kind) {
  message_[message.copy(message_, kLongestMessage)] = '\0';
}

const char* PythonError::what() const noexcept { return "a Python exception is set"; }

void fail(ErrorKind kind, std::initializer_list<MessagePart> message) {
  throw Error(kind, join(message));
}

void fail_with_python_error() { throw PythonError(); }

void fail_unsupported_dtype(const char* operation, ScalarType type) {
  RL_FAIL(NotImplemented, operation, " is not implemented for ", type);
}

void warn(std::initializer_list<MessagePart> message) {
  check_status(PyErr_WarnEx(PyExc_UserWarning, join(message).c_str(), 1));
}

void set_python_error() {
  // "%s" decodes with replacement, so a message cut inside a character still gets through.
  try {
    throw;
  } catch (const PythonError&) {
  } catch (const Error& error) {
    PyErr_Format(python_type(error.kind()), "%s", error.what());
  } catch (const std::bad_alloc&) {
    PyErr_NoMemory();
  } catch (const std::out_of_range& error) {
    PyErr_Format(PyExc_IndexError, "%s", error.what());
  } catch (const std::invalid_argument& error) {
    PyErr_Format(PyExc_ValueError, "%s", error.what());
  } catch (const std::exception& error) {
    PyErr_Format(PyExc_RuntimeError, "%s", error.what());
  }
}

}  // namespace rushlight
