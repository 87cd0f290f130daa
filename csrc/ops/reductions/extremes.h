// Derivatives of operations whose results are some of the input's elements.
#pragma once

#include "core/tensor.h"

namespace rushlight {

using ValuesAndIndices = std::tuple<Tensor, Tensor>;

// Divides `grad` equally among the elements over `dim` that equal `result`.
Tensor share_among(const Tensor& grad, const Tensor& input, const Tensor& result,
                   OptionalIntArrayRef dim = std::nullopt);

// Records, if need be, that the values are the elements of `input` at the indices along `dim`.
ValuesAndIndices record_choice(const char* node_name, const Tensor& input, int64_t dim,
                               ValuesAndIndices chosen);

}  // namespace rushlight
