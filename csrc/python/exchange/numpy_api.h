// The few parts of NumPy 2's C API that Rushlight uses, so that building it needs no NumPy.
// tests/tensors/test_numpy.py compares them with NumPy's own headers.
#pragma once

#include "core/object.h"

namespace rushlight::numpy {

// The leading fields of PyArray_Descr.
struct Descriptor {
  PyObject header;
  PyTypeObject* typeobj;
  char kind, type, byteorder, unused;
  int type_num;
  uint64_t flags;
  Py_ssize_t elsize;
};

// The leading fields of PyArrayObject.
struct Array {
  PyObject header;
  char* data;
  int nd;
  Py_ssize_t* dimensions;
  Py_ssize_t* strides;
  PyObject* base;
  Descriptor* descr;
  int flags;
};

inline constexpr unsigned kAbiVersion = 0x02000000;
inline constexpr int kWriteable = 0x0400;

// Positions in the table of the API.
enum Slot {
  kGetNDArrayCVersion = 0,
  kArrayType = 2,
  kDescrFromType = 45,
  kDescrFromScalar = 57,
  kNewFromDescr = 94,
  kSetBaseObject = 282,
};

enum TypeNumber {
  kBool,
  kByte,
  kUByte,
  kShort,
  kUShort,
  kInt,
  kUInt,
  kLong,
  kULong,
  kLongLong,
  kULongLong,
  kFloat,
  kDouble,
  kLongDouble,
  kCFloat,
  kCDouble,
  kHalf = 23,
};

}  // namespace rushlight::numpy
