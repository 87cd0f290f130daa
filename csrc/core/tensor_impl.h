// The tensor's fields. This struct is the Python object.
#pragma once

#include "core/storage.h"

namespace rushlight {

struct Node;

inline constexpr int kMaxDims = 64;

// A TensorImpl on the free list has no storage, no references, and its shape inline.
struct TensorImpl {
  static constexpr int kInlineDims = 5;

  enum Flag : uint32_t {
    kContiguous = 1 << 0,
    kRequiresGrad = 1 << 1,
    kOverridesFunctions = 1 << 2,  // its class has a __torch_function__
    kConjugate = 1 << 3,
    kNegative = 1 << 4,
    kMeta = 1 << 5,
    kTracked = 1 << 6,  // known to the cycle collector
    kHeapShape = 1 << 7,
    kUnversioned = 1 << 8,  // came from `.data`, so writes leave the version alone
    kRetainsGrad = 1 << 9,
    // Views whose history cannot be rebuilt after a write to their base:
    kViewWithoutGrad = 1 << 10,
    kViewAmongOutputs = 1 << 11,
    kViewFromFunction = 1 << 12,
    // From the first `set_` on, which unlike `.data =` spoils the graphs that saved the tensor.
    kRepointed = 1 << 13,
    kReshaped = 1 << 14,  // in place, so its history may describe another shape or dtype
    kHasEarlierWrites = 1 << 15,
    kWrapper = 1 << 16,  // see transforms/wrappers.h
    kWrapsMeta = 1 << 17,
    kDispatchesInPython = 1 << 18,  // its class has a __torch_dispatch__

    kLazyBits = kConjugate | kNegative,  // the elements are not what the memory holds
    // The bindings send a call with any of these to the gate.
    kSpecial = kOverridesFunctions | kLazyBits | kMeta | kWrapper | kDispatchesInPython,
    kInheritedByViews = kLazyBits | kMeta | kUnversioned,
    kFrozenView = kViewWithoutGrad | kViewAmongOutputs | kViewFromFunction,
  };

  PyObject header;
  Storage storage;
  int64_t byte_offset;
  int64_t numel;
  uint32_t flags;
  ScalarType dtype;
  uint8_t ndim;
  int64_t* shape;  // the sizes, then the strides in elements
  int64_t inline_shape[2 * kInlineDims];

  // Call track() before setting any of the next five.
  Ref<Node> grad_fn;
  Ref<TensorImpl> base;  // for a view, the tensor that owns the history of its memory
  Ref<TensorImpl> grad;
  Object hooks;
  PyObject* dict;

  PyObject* weak_references;
  Node* accumulator;      // of a leaf; the node owns the tensor and clears this when it dies
  uint32_t output_index;  // among the outputs of grad_fn
  uint32_t view_version;  // the storage's version when grad_fn was made
  // Which one is in use, if either, the flags say.
  union {
    uint32_t earlier_writes;  // what `_version` adds to that of a storage given by `.data =`
    PyObject* payload;        // owned
  };

  RL_INLINE void track() {
    if (flags & kTracked) return;
    flags |= kTracked;
    PyObject_GC_Track(this);
  }
};

// `rushlight.Tensor`, set when the module is imported.
extern PyTypeObject* tensor_type;

RL_INLINE bool is_tensor(PyObject* object) {
  PyTypeObject* type = Py_TYPE(object);
  // Subclasses inherit the offset, which rules out nearly everything else without a call.
  return RL_LIKELY(type == tensor_type) ||
         (type->tp_dictoffset == offsetof(TensorImpl, dict) &&
          (type->tp_base == tensor_type || PyType_IsSubtype(type, tensor_type)));
}

namespace detail {

extern FreeList<TensorImpl> free_tensors;

// Dead tensors that were the only users of their storage and have kept it, linked through
// `byte_offset`. There is one list for each count of 64-byte lines; the first holds inline data.
struct WholeTensors {
  TensorImpl* first;
  int64_t count;
};
extern WholeTensors whole_tensors[kLargestExactBlock / 64];

RL_INLINE int64_t list_for(int64_t bytes) { return (bytes - (bytes != 0)) >> 6; }

// A blank tensor of `type`, which is Tensor or a subclass.
TensorImpl* allocate_tensor(PyTypeObject* type);
void move_shape_to_heap(TensorImpl* tensor, int64_t ndim);

// The type's slots.
void deallocate_tensor(PyObject* self);
int traverse_tensor(PyObject* self, visitproc visit, void* arg);
int clear_tensor(PyObject* self);

}  // namespace detail
}  // namespace rushlight
