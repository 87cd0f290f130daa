#include "core/promotion.h"

namespace rushlight {
namespace {

ScalarType combine(ScalarType higher_rank, ScalarType lower_rank) {
  if (higher_rank == ScalarType::Undefined) return lower_rank;
  if (category(lower_rank) <= category(higher_rank)) return higher_rank;
  return is_floating(higher_rank) ? to_complex(higher_rank) : lower_rank;
}

}  // namespace

void Promotion::add(Operand operand) {
  if (!operand.is_tensor()) {
    numbers_ = promote_types(numbers_, dtype_for(operand.category(), get_default_dtype()));
    return;
  }
  ScalarType& rank = operand.impl()->ndim > 0 ? dimensioned_ : dimensionless_;
  rank = rank == ScalarType::Undefined ? operand.impl()->dtype
                                       : promote_types(rank, operand.impl()->dtype);
}

ScalarType Promotion::result() const {
  return combine(dimensioned_, combine(dimensionless_, numbers_));
}

}  // namespace rushlight
