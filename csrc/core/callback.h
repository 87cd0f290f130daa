#pragma once

#include "core/object.h"

namespace rushlight {

// Something of the Python package, by its name in the table in _loading/callbacks.py. It is loaded
// on first use. Declare it `static`.
class Callback : public Imported {
 public:
  constexpr explicit Callback(const char* name) : Imported("rushlight._loading.callbacks", name) {}
};

}  // namespace rushlight
