// Tells whether a dict has been written to since an earlier look, without reading it.
#pragma once

#include "core/object.h"

namespace rushlight::python {

// An object's place in a table that is keyed by identity.
inline constexpr int kSlotBits = 9, kSlots = 1 << kSlotBits;
RL_INLINE size_t slot_of(const PyObject* object) {
  return reinterpret_cast<uintptr_t>(object) * 0x9E3779B97F4A7C15u >> (64 - kSlotBits);
}

// Two versions are equal only if they are of one dict, unchanged in between, provided that
// keep_version() returned true for it in between too.
#if PY_VERSION_HEX < 0x030C0000

// CPython's own, from PEP 509. Later releases withdraw it.
using DictVersion = uint64_t;

RL_INLINE DictVersion version_of(PyObject* dict) {
  return reinterpret_cast<PyDictObject*>(dict)->ma_version_tag;
}

inline bool keep_version(PyObject*) { return true; }

#else

struct DictVersion {
  const PyObject* dict;
  uint64_t writes;
  bool operator==(const DictVersion&) const = default;
};

// Freeing a dict counts as a write, so that another at its address has another version.
inline uint64_t dict_writes[kSlots];

RL_INLINE DictVersion version_of(PyObject* dict) { return {dict, dict_writes[slot_of(dict)]}; }

inline bool keep_version(PyObject* dict) {
  static const int watcher = [] {
    // 3.13.0 does not report writes to an instance's attributes (python/cpython#125608).
    if (Py_Version >> 8 == 0x030D00) return -1;
    const int id =
        PyDict_AddWatcher([](PyDict_WatchEvent, PyObject* changed, PyObject*, PyObject*) {
          ++dict_writes[slot_of(changed)];
          return 0;
        });
    // An interpreter has only a few watchers to give.
    if (id < 0) PyErr_Clear();
    return id;
  }();
  return watcher >= 0 && check_status(PyDict_Watch(watcher, dict)) == 0;
}

#endif

}  // namespace rushlight::python
