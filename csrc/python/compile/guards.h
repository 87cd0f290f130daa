// A flat list of checks that a function would read what it read when it was recorded. It runs no
// Python code. `_compile/guards.py` writes it.
#pragma once

#include <vector>

#include "core/array_ref.h"
#include "python/nn/dict_version.h"

namespace rushlight::python {

// clang-format off
#define RL_GUARD_CODES(X) \
  X(Root) X(Dict) X(Seal) X(Key) X(Items) X(Order) X(Size) X(Elements) X(Cell) X(Attributes) \
  X(Member) X(Is) X(Address) X(Weak) X(Equal) X(Type) X(Version) X(Code) X(Same) X(Distinct) X(Bare)
// clang-format on

class Guards {
 public:
  // Each row is (code, source, target, number, object).
  Guards(PyObject* rows, int64_t register_count);

  // The arguments go in the first registers.
  bool hold(ArrayRef<PyObject*> arguments);
  // Borrowed, and valid until Python next runs.
  PyObject* operator[](int64_t index) const { return registers_[index]; }
  int traverse(visitproc visit, void* arg) const;

 private:
#define RL_ENUMERATOR(name) name,
  enum class Code : uint8_t { RL_GUARD_CODES(RL_ENUMERATOR) };
#undef RL_ENUMERATOR

  struct Check {
    Code code;
    int32_t source, target;
    int64_t number;
    Object object;
    DictVersion version;
  };

  bool passes_rarely(const Check& check, PyObject* value);

  std::vector<Check> checks_;
  std::vector<Object> roots_;
  std::vector<PyObject*> registers_;
};

}  // namespace rushlight::python
