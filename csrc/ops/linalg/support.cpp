#include "ops/linalg/support.h"

#include <cstring>

#include "core/empty.h"
#include "generated/ops/copies.h"
#include "generated/ops/linalg.h"

namespace rushlight {
namespace {

void apply_formula(Backward& backward, int64_t saved_count, IntArrayRef options) {
  static Imported apply("rushlight.linalg._derivatives", "apply");
  const Node& node = backward.node();
  const Object needs = Object::checked(PyList_New(0)), arguments = Object::checked(PyList_New(0));
  const auto append = [&](PyObject* item) {
    check_status(PyList_Append(arguments.get(), item ? item : Py_None));
  };
  for (int64_t i = 0; i < node.edges.size(); ++i) {
    check_status(PyList_Append(needs.get(), backward.needs(i) ? Py_True : Py_False));
  }
  for (int64_t i = 0; i < node.outputs.size(); ++i) append(backward.grad(i).object());
  for (int64_t i = 0; i < saved_count; ++i) append(backward.saved(i).object());
  for (int64_t option : options) append(Object::checked(PyLong_FromLongLong(option)).get());
  const Object gradients = call(apply.get(), Object::checked(PyUnicode_FromString(node.name)).get(),
                                needs.get(), arguments.get());
  for (int64_t i = 0; i < node.edges.size(); ++i) {
    const Object gradient = Object::checked(PySequence_GetItem(gradients.get(), i));
    if (backward.needs(i) && is_tensor(gradient.get())) backward.set(i, Tensor::in(gradient));
  }
}

[[noreturn]] RL_COLD void fail_for_matrix(const Tensor& info, int64_t index, Failure failure,
                                          const char* name) {
  static Imported error("rushlight._C", "_LinAlgError");
  const Object place = Object::checked(
      info.dim() > 0 ? PyUnicode_FromFormat("%s: (Batch element %zd)", name, Py_ssize_t{index})
                     : PyUnicode_FromString(name));
  PyErr_Format(error.get(),
               failure == Failure::Singular
                   ? "%U: The diagonal element %d is zero, so the input matrix is singular."
                   : "%U: The factorization could not be completed because the input is not "
                     "positive-definite (the leading minor of order %d is not positive-definite).",
               place.get(), elements_of<int32_t>(info)[index]);
  fail_with_python_error();
}

}  // namespace

Tensor allocate_info(const Tensor& input) {
  Tensor info = allocate(leading_sizes(input), kInt, input.device());
  if (!info.is_meta()) std::memset(info.unchecked_bytes(), 0, info.nbytes());
  return info;
}

Tensor checked_pivots(const Tensor& lu, const Tensor& pivots, const char* name) {
  const int64_t rows = lu.size(-2), steps = rows < lu.size(-1) ? rows : lu.size(-1);
  RL_CHECK(pivots.dtype() == kInt && pivots.is_meta() == lu.is_meta(), name,
           ": pivots should be int32 and on the factors' device, but are ", pivots.dtype());
  RL_CHECK(
      pivots.dim() > 0 && leading_sizes(pivots, 1) == leading_sizes(lu) && pivots.size(-1) == steps,
      name, ": pivots of shape ", pivots.sizes(), " do not fit factors of shape ", lu.sizes());
  // A copy, so that no other thread can change them after the check.
  Tensor result = clone(pivots, MemoryFormat::Contiguous);
  for (int64_t i = 0; !result.is_meta() && i < result.numel(); ++i) {
    const int32_t pivot = elements_of<int32_t>(result)[i];
    RL_CHECK(pivot >= 1 && pivot <= rows, name, ": pivots must lie between 1 and ", rows,
             ", but one is ", pivot);
  }
  return result;
}

void check_info(const Tensor& info, Failure failure, const char* name) {
  if (info.is_meta()) return;
  for (int64_t i = 0; i < info.numel(); ++i) {
    if (RL_UNLIKELY(elements_of<int32_t>(info)[i] != 0)) fail_for_matrix(info, i, failure, name);
  }
}

TensorVector attach_formula(const char* node_name, TensorList inputs, TensorVector outputs,
                            TensorList saved, IntArrayRef options) {
  const TensorVector given = outputs;
  Recording node(node_name, inputs);
  node.set_backward([count = saved.size(), options = Dims(options)](Backward& backward) {
    apply_formula(backward, count, options);
  });
  for (Tensor& output : outputs) node.attach(output);
  for (int64_t slot = 0; slot < saved.size(); ++slot) {
    int64_t index = 0;
    while (index < given.size() && !given[index].is_same(saved[slot])) ++index;
    if (index < given.size()) node.save_output(slot, outputs[index]);
    else node.save(slot, saved[slot]);
  }
  return outputs;
}

TensorVector with_formula(std::string_view node_name, TensorList inputs, TensorList outputs,
                          TensorList saved, IntArrayRef options) {
  if (!should_record(inputs)) return outputs;
  // A node only points at its name, so one copy of each is kept for good.
  static PyObject* const names = Object::checked(PyDict_New()).release();
  const Object name =
      Object::checked(PyUnicode_FromStringAndSize(node_name.data(), node_name.size()));
  PyObject* kept = PyDict_SetDefault(names, name.get(), name.get());
  if (!kept) fail_with_python_error();
  return attach_formula(PyUnicode_AsUTF8(kept), inputs, outputs, saved, options);
}

}  // namespace rushlight
