// The `out=` of an operation that only knows how to make new tensors.
#pragma once

#include "core/tensor.h"

namespace rushlight::python {

// What `out` must be like. `Out` in _ops/_declare.py describes each.
enum class OutRule : uint8_t { Casts, Exact, Truth, SetsDtype, Widens, Flat };

class OutArgument {
 public:
  OutArgument(PyObject* out, const char* operation, OutRule rule)
      : out_(out), operation_(operation), rule_(rule) {}

  // The arguments to call the operation with, in place of those that were given.
  std::optional<ScalarType> settle(std::optional<ScalarType> dtype) const;
  TensorOptions settle(TensorOptions options);
  Tensor widened(const Tensor& input) const;

  // Raises if `out` shares elements with one of these.
  void check_apart_from(TensorList inputs) const;
  // Takes over a tensor or a tuple of them, and returns the same of the tensors in `out`.
  PyObject* receive(PyObject* result) const;

 private:
  const Tensor& as_tensor(PyObject* const& object) const;
  void check_dtype(const Tensor& result, const Tensor& out) const;
  void write(const Tensor& result, const Tensor& out) const;

  PyObject* out_;
  const char* operation_;
  OutRule rule_;
  std::optional<TensorOptions> factory_options_;
};

}  // namespace rushlight::python
