// Large products of complex numbers and of integers, by way of the kernels for real ones.
#pragma once

#include "core/numbers.h"
#include "kernels/gemm.h"

namespace rushlight {

// Each takes one matrix, and does nothing if it returns false.
template <class R>
bool multiply_as_reals(const Product<Complex<R>>& product);
bool multiply_as_reals(const Product<int64_t>& product);

}  // namespace rushlight
