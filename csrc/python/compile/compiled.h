// What `torch.compile` returns, as far as `nn.Module` needs to know it.
#pragma once

#include "core/object.h"

namespace rushlight::python {

// Whether the environment asks for every outermost call of a module to be compiled.
bool is_compilation_forced();
// Such a call, with the module first. Null, with no error set, for one that is not outermost.
PyObject* call_forced(PyObject* const* values, size_t count, PyObject* keywords);

}  // namespace rushlight::python
