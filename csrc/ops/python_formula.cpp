#include "ops/python_formula.h"

#include "generated/ops/views.h"

namespace rushlight {
namespace {

Object object_of(Operand operand) {
  if (operand.is_tensor()) {
    return operand.impl() ? Object::borrow(operand.tensor().object()) : none();
  }
  const Scalar number = operand.scalar();
  return Object::checked(number.isIntegral(true) ? PyLong_FromLongLong(number.toLong())
                                                 : PyFloat_FromDouble(number.toDouble()));
}

}  // namespace

Tensor python_formula(const char* name, std::initializer_list<Operand> arguments) {
  static Imported formulas("rushlight._composite.reductions.formulas", "__dict__");
  const Object function = Object::checked(PyMapping_GetItemString(formulas.get(), name));
  SmallVector<Object, 8> values;
  for (Operand argument : arguments) values.push_back(object_of(argument));
  const Object result = Object::checked(PyObject_Vectorcall(
      function.get(), reinterpret_cast<PyObject**>(values.data()), values.size(), nullptr));
  RL_CHECK_TYPE(is_tensor(result.get()), name, " did not return a tensor");
  return resolve_neg(resolve_conj(Tensor::borrow(result.get())));
}

}  // namespace rushlight
