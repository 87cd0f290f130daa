// The one handler that the gate knows: the tape of `torch.compile`, in csrc/compile.
#pragma once

#include "transforms/gate.h"

namespace rushlight {

PyObject* record_call(Handler& self, const Overload& overload, const Arguments& arguments);

}  // namespace rushlight
