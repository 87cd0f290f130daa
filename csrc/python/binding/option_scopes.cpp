#include "generated/ops/option_scopes.h"

#include "python/binding/results.h"

namespace rushlight {
namespace {

// What each `with` block that is open in this thread restores.
thread_local SmallVector<TensorOptions, 4> open_scopes;

}  // namespace

void enter_options(TensorOptions options) {
  open_scopes.reserve(open_scopes.size() + 1);
  open_scopes.push_back(enter_options_scope(options));
}

void leave_options() {
  RL_CHECK(!open_scopes.empty(), "no block of tensor options is open in this thread");
  leave_options_scope(open_scopes.back());
  open_scopes.pop_back();
}

Object default_options() {
  using namespace python;
  const TensorOptions unset;
  return Object::checked(Py_BuildValue(
      "(OOONNO)", dtype_object(unset.dtype()), device_object(unset.device()),
      constant_object(ConstantKind::Layout, static_cast<int>(unset.layout())),
      wrap(unset.requires_grad()), wrap(unset.pinned_memory()),
      constant_object(ConstantKind::MemoryFormat, static_cast<int>(unset.memory_format()))));
}

}  // namespace rushlight
