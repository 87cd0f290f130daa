// Rare cases and derivatives of reductions, which are shorter in Python.
#pragma once

#include "core/tensor.h"

namespace rushlight {

// Calls the function `name` of rushlight._composite.reductions.formulas. An undefined tensor is
// passed as None.
Tensor python_formula(const char* name, std::initializer_list<Operand> arguments);

}  // namespace rushlight
