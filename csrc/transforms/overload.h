// One signature of an operation, and what its declaration says of it. `_ops/_declare.py` explains
// the kinds and the annotations.
#pragma once

#include "core/tensor.h"

namespace rushlight {

class Arguments;
struct ChosenKernel;
struct PointwiseOp;

// clang-format off
#define RL_ARGUMENT_TYPES(X) \
  X(Tensor) X(Operand) X(Scalar) X(Int) X(Float) X(Bool) X(Text) X(Ints) X(Tensors) X(Dtype) \
  X(Device) X(Layout) X(MemoryFormat) X(Generator) X(Object) X(Nested) X(Data)
// What a parameter means to a transform, beyond its type.
#define RL_ROLES(X) X(Plain) X(Mask) X(Dim) X(NewDim) X(ReducedDims) X(Shape) X(Unmapped) X(Out)
#define RL_KINDS(X) \
  X(Elementwise) X(Along) X(Leading) X(Shape) X(Factory) X(Random) X(ReadsData) X(Opaque) \
  X(Memory) X(Graph) X(Query) X(Control)
// clang-format on

#define RL_ENUMERATOR(name) name,
enum class ArgumentType : uint8_t { RL_ARGUMENT_TYPES(RL_ENUMERATOR) };
enum class Role : uint8_t { RL_ROLES(RL_ENUMERATOR) };
enum class Kind : uint8_t { RL_KINDS(RL_ENUMERATOR) };
#undef RL_ENUMERATOR

struct Parameter {
  static constexpr int8_t kNoDefault = INT8_MIN;

  const char* name;
  ArgumentType type;
  bool accepts_none;
  Role role = Role::Plain;
  int8_t default_dim = kNoDefault;
  PyObject* key = nullptr;  // the interned name, set at import
};

struct Declaration {
  enum Trait : uint8_t {
    kChecksDevices = 1 << 0,    // the gate leaves it to say which tensors may be on meta
    kHandlesLazyBits = 1 << 1,  // takes tensors with the conjugate or negative bit as they are
    kMutates = 1 << 2,          // writes to its first argument
    kView = 1 << 3,
    kCallsBack = 1 << 4,  // runs the program's own code, which observers should go on seeing
    kHiddenFromOverrides = 1 << 5,
    kDetaches = 1 << 6,  // its result has no derivative, though it is a view
  };

  const char* name;
  const char* identifier;  // unique: the name of the declaring function, and `_` for in place
  // A Python literal with all that the declaration says, for `_dispatch/primitives.py`.
  const char* description;
  Kind kind;
  uint8_t traits;
  uint8_t rank = 0;     // of a Leading operation: the dimensions that one problem has
  int8_t factor = -1;   // a parameter that multiplies the one before it
  uint32_t linear = 0;  // a bit for each parameter; it is linear in them together
  // Of an elementwise operation: finds the kernel that these arguments would be given to.
  void (*choose)(const Arguments&, ChosenKernel&) = nullptr;

  // For an operation that is made at run time, one of these takes the place of `Overload::invoke`.
  const PointwiseOp* kernel = nullptr;
  PyObject* function = nullptr;

  PyObject* primitive = nullptr;  // its Python object, made on first use

  bool has(uint8_t any_of_traits) const { return traits & any_of_traits; }
};

struct Overload {
  Parameter* parameters;
  uint8_t count;
  uint8_t positional;
  // Whether the last positional parameter, a shape, may be spread out as in `zeros(2, 3)`.
  bool spreads;
  uint32_t required;  // a bit for each parameter
  PyObject* (*invoke)(const Arguments&);
  Declaration* declared;
};

}  // namespace rushlight
