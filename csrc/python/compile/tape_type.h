// The tape and its programs as Python objects.
#pragma once

#include "compile/tape.h"

namespace rushlight::python {

// Each raises for an object of another type.
compile::TapeObject& as_tape(PyObject* object);
compile::Program& as_program(PyObject* object);

}  // namespace rushlight::python
