// The `out=` and in-place forms of an operation that only knows how to make a new tensor.
#pragma once

#include "core/function_ref.h"
#include "core/tensor.h"

namespace rushlight {

// Resizes `out` to the result's shape if it differs, and copies the result into it.
const Tensor& deliver(const Tensor& result, const Tensor& out, const char* operation);
// The `out=` of a factory: resizes it if need be, calls `fill`, and applies `requires_grad`.
const Tensor& fill_out(const Tensor& out, IntArrayRef sizes, TensorOptions options,
                       const char* operation, function_ref<void()> fill);

// What to compute an in-place form from: `input`, or a copy if the operation may save it.
Tensor preserved(const Tensor& input, bool is_recorded);
// Copies the result, which must have its shape, over `input`.
const Tensor& deliver_in_place(const Tensor& result, const Tensor& input, const char* operation);

void check_cast(const Tensor& result, const Tensor& target, const char* operation);
// `out` may be undefined.
void check_out_dtype(const Tensor& out, ScalarType dtype, const char* operation);
void check_options_suit(const Tensor& out, TensorOptions options, const char* operation);
// Resizing a view overwrites what follows it, so a wrong shape is worth a warning, which can run
// any Python code.
void warn_if_resized(const Tensor& out, IntArrayRef sizes, const char* operation);

}  // namespace rushlight
