// Graph nodes as Python sees them.
#pragma once

#include "autograd/node.h"

namespace rushlight::python {

inline bool is_node(PyObject* object) { return PyObject_TypeCheck(object, node_type); }

// None for null. The node's type is named after it from here on, as in `MulBackward0`.
Object node_object(Node* node);

}  // namespace rushlight::python
