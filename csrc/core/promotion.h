// The dtype of a result, from its operands'.
#pragma once

#include "core/tensor.h"

namespace rushlight {

// Tensors with dimensions outrank those without, which outrank numbers. A lower rank counts only
// if its category is higher.
class Promotion {
 public:
  void add(Operand operand);
  ScalarType result() const;

 private:
  ScalarType dimensioned_ = ScalarType::Undefined;
  ScalarType dimensionless_ = ScalarType::Undefined;
  ScalarType numbers_ = ScalarType::Undefined;
};

inline ScalarType result_type(Operand a, Operand b) {
  Promotion promotion;
  promotion.add(a);
  promotion.add(b);
  return promotion.result();
}

// The dtype that a Python number of this category gets, given the default floating dtype.
constexpr ScalarType dtype_for(Category category, ScalarType floating) {
  if (category == Category::Floating) return floating;
  if (category == Category::Complex) return to_complex(floating);
  return category == Category::Integer ? kLong : kBool;
}

}  // namespace rushlight
