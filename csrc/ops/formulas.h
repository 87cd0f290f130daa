// The one way from an operation or its derivative to Python. What runs there is part of the
// operation, so neither a handler nor a `__torch_function__` sees it.
#pragma once

#include "autograd/node.h"

namespace rushlight {

class FormulaArgument {
 public:
  // An undefined tensor is passed as None.
  FormulaArgument(const Tensor& tensor)
      : object_(tensor.defined() ? Object::borrow(tensor.object()) : none()), is_tensor_(true) {}
  FormulaArgument(bool flag) : object_(Object::borrow(flag ? Py_True : Py_False)) {}
  FormulaArgument(int64_t number) : object_(Object::checked(PyLong_FromLongLong(number))) {}
  FormulaArgument(int number) : FormulaArgument(int64_t{number}) {}
  FormulaArgument(double number) : object_(Object::checked(PyFloat_FromDouble(number))) {}
  FormulaArgument(const char* text) : object_(Object::checked(PyUnicode_FromString(text))) {}

  const Object& object() const { return object_; }
  bool is_tensor() const { return is_tensor_; }

 private:
  Object object_;
  bool is_tensor_ = false;
};

using FormulaArguments = ArrayRef<FormulaArgument>;

// Calls what `_dispatch/formulas.py` has under this name.
Tensor call_formula(const char* name, FormulaArguments arguments);

// Sets the gradients to `formula(needs, *grads, *arguments)`, which gives one for each input. It
// takes batches.
void differentiate_by_formula(Backward& backward, const char* name, FormulaArguments arguments);

// Sets the gradients to those of the decomposition of the declaration `identifier`, which can be
// differentiated in turn. The node's inputs are the first tensor parameters among `arguments`.
void differentiate_decomposition(Backward& backward, const char* identifier,
                                 FormulaArguments arguments);

// Gives `outputs`, which have no history, a node whose derivative is the formula of the same name,
// with `saved` and `options` for arguments. `saved` may include outputs.
TensorVector attach_formula(const char* node_name, TensorList inputs, TensorVector outputs,
                            TensorList saved, IntArrayRef options = {});

}  // namespace rushlight
