// The `out=` and in-place forms of an operation that only knows how to make a new tensor.
#pragma once

#include "core/tensor.h"

namespace rushlight {

// Resizes `out` to the result's shape if it differs, and copies the result into it.
const Tensor& deliver(const Tensor& result, const Tensor& out, const char* operation);

// What to compute an in-place form from: `input`, or a copy if the operation may save it.
Tensor preserved(const Tensor& input, bool is_recorded);
// Copies the result, which must have its shape, over `input`.
const Tensor& deliver_in_place(const Tensor& result, const Tensor& input, const char* operation);

}  // namespace rushlight
