#include "core/tensor_impl.h"

#include <cstring>
#include <new>

namespace rushlight {

PyTypeObject* tensor_type = nullptr;
FreeList<TensorImpl> detail::free_tensors;
detail::WholeTensors detail::whole_tensors[];

namespace {

constexpr int64_t kMostInList = 1024;

TensorImpl* as_impl(PyObject* object) { return reinterpret_cast<TensorImpl*>(object); }

RL_NOINLINE void free_memory(PyObject* self) {
  PyTypeObject* type = Py_TYPE(self);
  PyObject_GC_Del(self);
  Py_DECREF(type);
}

RL_INLINE void drop_owned(TensorImpl* tensor) {
  if (tensor->grad_fn) tensor->grad_fn = {};
  if (tensor->base) tensor->base = {};
  if (tensor->grad) release_iteratively(Object::steal(tensor->grad.release()));
  if (tensor->hooks) tensor->hooks = {};
  Py_CLEAR(tensor->dict);
  if (RL_UNLIKELY(tensor->flags & TensorImpl::kWrapper)) {
    tensor->flags &= ~TensorImpl::kWrapper;
    Py_DECREF(tensor->payload);
  }
}

RL_INLINE void drop_references(TensorImpl* tensor) {
  if (tensor->flags & TensorImpl::kTracked) PyObject_GC_UnTrack(tensor);
  if (tensor->weak_references) PyObject_ClearWeakRefs(&tensor->header);
  drop_owned(tensor);
  if (tensor->flags & TensorImpl::kHeapShape) PyMem_Free(tensor->shape);
  tensor->shape = tensor->inline_shape;
}

RL_INLINE bool has_references(const TensorImpl* tensor) {
  // CPython sets these two itself, and `object.__setattr__` does so without tracking the tensor.
  const uintptr_t attached = reinterpret_cast<uintptr_t>(tensor->weak_references) |
                             reinterpret_cast<uintptr_t>(tensor->dict);
  return tensor->flags & (TensorImpl::kTracked | TensorImpl::kHeapShape) || attached;
}

// On a free list, a tensor keeps its reference to the type.
RL_INLINE bool keep_whole(TensorImpl* tensor) {
  const StorageImpl* storage = tensor->storage.get();
  if (kCheckedBuild || !storage || storage->references != 1 ||
      storage->flags > StorageImpl::kOwnsBlock || storage->nbytes > kLargestExactBlock ||
      !Py_IS_TYPE(&tensor->header, tensor_type)) {
    return false;
  }
  detail::WholeTensors& list = detail::whole_tensors[detail::list_for(storage->nbytes)];
  if (list.count == kMostInList) return false;
  ++list.count;
  tensor->byte_offset = reinterpret_cast<intptr_t>(std::exchange(list.first, tensor));
  return true;
}

RL_NOINLINE void take_apart(TensorImpl* tensor) {
  if (has_references(tensor)) {
    drop_references(tensor);
    if (keep_whole(tensor)) return;
  }
  const Storage storage = std::move(tensor->storage);
  if (!Py_IS_TYPE(&tensor->header, tensor_type) || !detail::free_tensors.push(tensor)) {
    free_memory(&tensor->header);
  }
}

}  // namespace

TensorImpl* detail::allocate_tensor(PyTypeObject* type) {
  // A subclass may add slots, which only its own allocator clears. That also tracks the object.
  const bool plain = type == tensor_type;
  TensorImpl* tensor = as_impl(plain ? allocate_collectable(type)
                                     : Object::checked(type->tp_alloc(type, 0)).release());
  std::memset(static_cast<void*>(&tensor->storage), 0, sizeof(TensorImpl) - sizeof(PyObject));
  tensor->shape = tensor->inline_shape;
  if (!plain) tensor->flags = TensorImpl::kTracked;
  return tensor;
}

void detail::move_shape_to_heap(TensorImpl* tensor, int64_t ndim) {
  RL_CHECK(ndim <= kMaxDims, "a tensor has at most ", kMaxDims, " dimensions, not ", ndim);
  auto* shape = static_cast<int64_t*>(PyMem_Malloc(2 * ndim * sizeof(int64_t)));
  if (!shape) throw std::bad_alloc();
  if (tensor->flags & TensorImpl::kHeapShape) PyMem_Free(tensor->shape);
  tensor->shape = shape;
  tensor->flags |= TensorImpl::kHeapShape;
}

void detail::deallocate_tensor(PyObject* self) {
  TensorImpl* tensor = as_impl(self);
  if (RL_UNLIKELY(has_references(tensor))) return take_apart(tensor);
  if (!keep_whole(tensor)) take_apart(tensor);
}

int detail::traverse_tensor(PyObject* self, visitproc visit, void* arg) {
  TensorImpl* tensor = as_impl(self);
  Py_VISIT(Py_TYPE(self));
  Py_VISIT(tensor->grad_fn.object());
  Py_VISIT(tensor->base.object());
  Py_VISIT(tensor->grad.object());
  Py_VISIT(tensor->hooks.object());
  Py_VISIT(tensor->dict);
  if (tensor->flags & TensorImpl::kWrapper) Py_VISIT(tensor->payload);
  // The storage's one reference to its object belongs to no tensor while several share it.
  const StorageImpl* storage = tensor->storage.get();
  if (storage && storage->flags & StorageImpl::kHasObject && storage->references == 1)
    Py_VISIT(storage->owner);
  return 0;
}

int detail::clear_tensor(PyObject* self) {
  drop_owned(as_impl(self));
  return 0;
}

}  // namespace rushlight
