#include "autograd/node.h"

#include <cstring>

#include "autograd/accumulate.h"
#include "autograd/inspection.h"
#include "core/empty.h"
#include "generated/ops/copies.h"

namespace rushlight {

PyTypeObject* node_type = nullptr;

namespace {

// A node on this list is constructed and empty.
FreeList<Node> free_nodes;

Node* as_node(PyObject* object) { return reinterpret_cast<Node*>(object); }

Node* construct(PyObject* memory) {
  Node* node = as_node(memory);
  std::memset(static_cast<void*>(&node->name), 0, sizeof(Node) - sizeof(PyObject));
  new (&node->edges) decltype(node->edges);
  new (&node->saved) decltype(node->saved);
  new (&node->outputs) decltype(node->outputs);
  return node;
}

RL_INLINE void release(PyObject* object) {
  if (object && Py_REFCNT(object) == 1) release_iteratively(Object::steal(object));
  else Py_XDECREF(object);
}

RL_INLINE void leave_leaf(Node* node) {
  if (!(node->flags & Node::kAccumulates)) return;
  TensorImpl* leaf = Tensor::in(node->saved[0].value).impl();
  if (leaf->accumulator == node) leaf->accumulator = nullptr;
}

RL_INLINE void drop_references(Node* node) {
  leave_leaf(node);
  node->flags = (node->flags & ~Node::kAccumulates) | Node::kReleased;
  for (Saved& saved : node->saved) release(saved.value.release());
  for (Edge& edge : node->edges) release(edge.node.release());
  if (node->hooks) node->hooks = {};
  Py_CLEAR(node->dict);
}

RL_COLD void fail_modified(const Node& node, const Tensor& tensor, uint32_t expected) {
  RL_FAIL(Runtime,
          "one of the variables needed for gradient computation has been modified by an "
          "inplace operation: ",
          node.name, " saved a ", tensor.dtype(), " tensor of shape ", tensor.sizes(),
          " at version ", expected, ", and it is now at version ", tensor.storage()->version);
}

// `.data =` changes a tensor without counting as a write. A derivative takes the new elements.
RL_NOINLINE Tensor as_it_was_saved(const Node& node, int64_t slot, const Tensor& tensor) {
  const uint64_t was = node.saved[slot].form, is = form_of(tensor);
  if (RL_LIKELY(was == is && !tensor.has(TensorImpl::kLazyBits))) return tensor;
  const auto dtype = static_cast<ScalarType>(was & 0xff);
  RL_CHECK(was >> 8 == is >> 8 && category(dtype) == category(tensor.dtype()), node.name,
           ": a tensor that was saved for backward has since become ", tensor.dtype(), " of shape ",
           tensor.sizes());
  return to(without_lazy_bits(tensor), dtype);
}

}  // namespace

Ref<Node> make_node(const char* name) {
  Node* node = free_nodes.pop();
  if (RL_LIKELY(node)) Py_SET_REFCNT(&node->header, 1);
  else node = construct(allocate_collectable(node_type));
  node->name = name;
  node->flags = 0;
  PyObject_GC_Track(node);
  return Ref<Node>::steal(node);
}

Ref<Node> make_node(const char* name, PyTypeObject* type) {
  Node* node = construct(Object::checked(type->tp_alloc(type, 0)).release());
  node->name = name;
  return Ref<Node>::steal(node);
}

uint64_t next_sequence_number() {
  static uint64_t last = 0;
  return ++last;
}

Tensor Backward::saved(int64_t slot) const {
  Tensor tensor = RL_UNLIKELY(unpacked_) && slot < node_.saved.size()
                      ? unpacked_[slot]
                      : unpack_saved(node_, slot, creates_graph_);
  if (RL_UNLIKELY(tensor.defined() && tensor.has(TensorImpl::kReshaped)))
    tensor = as_it_was_saved(node_, slot, tensor);
  return tensor;
}

Dims Backward::with_batch(IntArrayRef sizes) const {
  Dims result(is_batched(), batch_size_);
  result.append(sizes);
  return result;
}

Dims Backward::past_batch(OptionalIntArrayRef dims, int64_t ndim_if_none) const {
  Dims result;
  for (int64_t dim : dims ? *dims : IntArrayRef()) result.push_back(past_batch(dim));
  for (int64_t dim = 0; (!dims || dims->empty()) && dim < ndim_if_none; ++dim)
    result.push_back(past_batch(dim));
  return result;
}

Tensor unpack_saved(Node& node, int64_t slot, bool differentiable) {
  RL_CHECK(!(node.flags & Node::kReleased),
           "Trying to backward through the graph a second time, or to read saved tensors after "
           "backward: ",
           node.name, " has freed them. Pass retain_graph=True to keep them.");
  if (slot >= node.saved.size() || !node.saved[slot].value) return {};
  const Saved& saved = node.saved[slot];
  if (RL_UNLIKELY(is_packed(saved))) return unpack_packed(node, slot, differentiable);
  const Tensor& tensor = Tensor::in(saved.value);
  if (RL_UNLIKELY(tensor.storage()->version != saved.version) &&
      tensor.storage().get() == saved.storage && !tensor.has(TensorImpl::kUnversioned)) {
    fail_modified(node, tensor, saved.version);
  }
  RL_CHECK(!tensor.has(TensorImpl::kRepointed) || tensor.storage().get() == saved.storage,
           "one of the variables needed for gradient computation has been modified by an inplace "
           "operation: set_ replaced a tensor that ",
           node.name, " saved");
  if (saved.output == Saved::kInput || !differentiable) return tensor;
  return alias_with_history(tensor,
                            {Ref<Node>::borrow(&node), static_cast<uint32_t>(saved.output)});
}

int detail::traverse_node(PyObject* self, visitproc visit, void* arg) {
  Node* node = as_node(self);
  Py_VISIT(Py_TYPE(self));
  for (const Edge& edge : node->edges) Py_VISIT(edge.node.object());
  for (const Saved& saved : node->saved) Py_VISIT(saved.value.object());
  Py_VISIT(node->hooks.object());
  Py_VISIT(node->dict);
  return 0;
}

int detail::clear_node(PyObject* self) {
  drop_references(as_node(self));
  return 0;
}

void detail::deallocate_node(PyObject* self) {
  Node* node = as_node(self);
  PyObject_GC_UnTrack(self);
  if (RL_UNLIKELY(node->weak_references)) {
    // The callbacks must not find this node through its leaf.
    leave_leaf(node);
    PyObject_ClearWeakRefs(self);
  }
  drop_references(node);
  if (node->destroy_closure) std::exchange(node->destroy_closure, nullptr)(node->closure);
  node->apply = nullptr;
  node->outputs.clear();
  const bool is_large = node->edges.on_heap() || node->saved.on_heap() || node->outputs.on_heap();
  if (RL_LIKELY(!is_large)) {
    // Their elements hold nothing by now, so they need no destructors.
    new (&node->edges) decltype(node->edges);
    new (&node->saved) decltype(node->saved);
    if (RL_LIKELY(Py_IS_TYPE(self, node_type) && free_nodes.push(node))) return;
  }
  node->edges = {};
  node->saved = {};
  node->outputs = {};
  PyTypeObject* type = Py_TYPE(self);
  PyObject_GC_Del(self);
  Py_DECREF(type);
}

}  // namespace rushlight
