// Lending a storage's memory to another library.
#pragma once

#include "core/tensor.h"

namespace rushlight::python {

// An object that keeps the data alive and in place for as long as it lives.
Object exported_storage(const Storage& storage);

}  // namespace rushlight::python
