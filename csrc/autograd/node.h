// A node of the backward graph. This struct is the Python object.
#pragma once

#include "core/tensor.h"

namespace rushlight {

class Backward;

// Where a gradient goes: to one output of an earlier node, or nowhere.
struct Edge {
  Ref<Node> node;
  uint32_t output = 0;
};

// What the gradient for one output has to look like.
struct OutputInfo {
  Dims sizes;
  ScalarType dtype = ScalarType::Undefined;
  bool is_meta = false;
};

struct Saved {
  static constexpr int32_t kInput = -1;

  // A tensor, or null. An output is kept as an alias, since the tensor itself owns the node.
  Object value;
  const StorageImpl* storage = nullptr;  // only compared: `.data =` starts a new version history
  uint32_t version = 0;
  int32_t output = kInput;
  uint64_t form = 0;  // see form_of
};

// The dtype in the lowest byte, and a hash of the sizes above it. Copying the sizes themselves
// would take recording `w * v` over its budget (benchmarks/instruction_budget.py).
RL_INLINE uint64_t form_of(const Tensor& tensor) {
  uint64_t hash = 0;
  for (int64_t size : tensor.sizes()) hash = hash * 0x9e3779b97f4a7c15 + size + 1;
  return hash << 8 | static_cast<uint8_t>(tensor.dtype());
}

struct Node {
  static constexpr size_t kClosureBytes = 96;

  enum Flag : uint32_t {
    kReleased = 1 << 0,     // a backward pass has dropped the saved tensors
    kAccumulates = 1 << 1,  // adds into `.grad` of the leaf in saved[0]
    kRunsWithoutGradients = 1 << 2,
    kHasPacked = 1 << 3,     // a pack hook has replaced a saved tensor
    kTakesBatches = 1 << 4,  // see Backward::is_batched
  };

  PyObject header;
  const char* name;
  uint32_t flags;
  // Edges lead only to smaller numbers, so descending order is an order for backward.
  uint64_t sequence;
  // Scratch for the engine while it plans a pass, during which no other code runs.
  uint64_t visit;
  int64_t step;

  SmallVector<Edge, 3> edges;
  SmallVector<Saved, 3> saved;
  SmallVector<OutputInfo, 1> outputs;
  Object hooks;
  PyObject* dict;
  PyObject* weak_references;

  void (*apply)(void* closure, Backward& backward);
  void (*destroy_closure)(void* closure);  // null if there is nothing to do
  alignas(8) char closure[kClosureBytes];
};

// The base of every node's Python type, set when the module is imported.
extern PyTypeObject* node_type;

// A node with no edges or outputs, of `node_type` or a subclass that adds no slots.
Ref<Node> make_node(const char* name);
Ref<Node> make_node(const char* name, PyTypeObject* type);
uint64_t next_sequence_number();

// The node that made `tensor`, or null. A view's is rebuilt if its base was written since.
Node* grad_fn_of(const Tensor& tensor);
// Where the gradient of `tensor` goes. Empty if it needs none.
Edge gradient_edge(const Tensor& tensor);

// What a derivative sees while it runs.
class Backward {
 public:
  Backward(Node& node, const Tensor* grads, const int64_t* targets, Tensor* results,
           bool creates_graph)
      : node_(node),
        grads_(grads),
        targets_(targets),
        results_(results),
        creates_graph_(creates_graph) {}

  Node& node() const { return node_; }
  // True under create_graph, when the derivative must itself be made of differentiable operations.
  bool creates_graph() const { return creates_graph_; }
  // Whether each gradient, given or set, has one more dimension in front: a batch of them. Only a
  // node that says it takes batches is given one. The engine loops over the others.
  bool is_batched() const { return batch_size_ >= 0; }
  int64_t batch_size() const { return batch_size_; }
  void set_batch_size(int64_t size) { batch_size_ = size; }
  // Sizes and dimensions as a gradient has them. No dimensions stand for the first `ndim_if_none`.
  Dims with_batch(IntArrayRef sizes) const;
  int64_t past_batch(int64_t dim) const { return dim < 0 ? dim : dim + is_batched(); }
  Dims past_batch(OptionalIntArrayRef dims, int64_t ndim_if_none) const;
  // Has the shape and dtype of that output, and any strides. Never write to it. Among several
  // outputs, some gradients may be undefined.
  const Tensor& grad(int64_t output = 0) const { return grads_[output]; }
  bool needs(int64_t input) const { return targets_[input] >= 0; }
  // Only for an input that is needed.
  const OutputInfo& input(int64_t index) const {
    const Edge& edge = node_.edges[index];
    return edge.node->outputs[edge.output];
  }
  // Undefined if nothing was saved there. Raises if it has been written to, released or given
  // another shape. It has the dtype that it had and no lazy bits, so a raw loop may trust it.
  Tensor saved(int64_t slot) const;
  // Makes saved() read these, one for each slot.
  void use_unpacked(const Tensor* tensors) { unpacked_ = tensors; }
  // The engine sums over broadcast dimensions and casts to the input's dtype.
  void set(int64_t input, Tensor gradient) const { results_[input] = std::move(gradient); }

  // The same node and saved tensors, for other gradients.
  Backward redirected(const Tensor* grads, Tensor* results) const {
    Backward other(node_, grads, targets_, results, creates_graph_);
    other.unpacked_ = unpacked_;
    return other;
  }

 private:
  Node& node_;
  const Tensor* grads_;
  const int64_t* targets_;
  Tensor* results_;
  bool creates_graph_;
  const Tensor* unpacked_ = nullptr;
  int64_t batch_size_ = -1;
};

// Backward::saved, for use outside a backward pass. `differentiable` gives an output its history.
Tensor unpack_saved(Node& node, int64_t slot, bool differentiable);

namespace detail {

// The type's slots.
void deallocate_node(PyObject* self);
int traverse_node(PyObject* self, visitproc visit, void* arg);
int clear_node(PyObject* self);

}  // namespace detail
}  // namespace rushlight
