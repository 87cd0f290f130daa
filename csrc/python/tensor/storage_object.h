// The one Python object that stands for a storage, and lives at least as long as its tensors.
#pragma once

#include "core/tensor.h"

namespace rushlight::python {

bool is_storage_object(PyObject* object);

// A uint8 tensor over the whole storage.
Tensor all_bytes(const Storage& storage);

// What keeps a foreign storage's data alive, wherever it is held.
PyObject*& foreign_owner(const Storage& storage);

}  // namespace rushlight::python
