// What a tape holds: the calls that one run of a function made, and the tensors between them.
#pragma once

#include <algorithm>
#include <unordered_map>

#include "compile/stored_call.h"

namespace rushlight::compile {

// All that Python can learn of a tensor without passing the gate.
struct Form {
  static constexpr uint32_t kFlags = TensorImpl::kRequiresGrad | TensorImpl::kSpecial |
                                     TensorImpl::kUnversioned | TensorImpl::kRetainsGrad |
                                     TensorImpl::kFrozenView;
  static constexpr uint32_t kStorageFlags = StorageImpl::kReadOnly | StorageImpl::kInference;

  Form() = default;
  explicit Form(const Tensor& tensor);

  IntArrayRef sizes() const { return {shape.data(), shape.size() / 2}; }
  IntArrayRef strides() const { return {shape.data() + shape.size() / 2, shape.size() / 2}; }
  int64_t numel() const { return product(sizes()); }
  // The bytes from the first element to the end of the last.
  int64_t span() const;

  RL_INLINE bool has_layout_of(const Tensor& tensor) const {
    const TensorImpl* impl = tensor.impl();
    if (impl->dtype != dtype || 2 * impl->ndim != shape.size()) return false;
    const int64_t* wanted = shape.data();
    for (int64_t i = 0; i < shape.size(); ++i) {
      if (impl->shape[i] != wanted[i]) return false;
    }
    return true;
  }
  RL_INLINE bool describes(const Tensor& tensor) const {
    return Py_TYPE(tensor.object()) == reinterpret_cast<PyTypeObject*>(type.get()) &&
           (tensor.impl()->flags & kFlags) == flags && has_layout_of(tensor) &&
           (tensor.storage()->flags & kStorageFlags) == storage_flags &&
           tensor.requires_grad() == requires_grad && !tensor.impl()->grad_fn == is_leaf;
  }

  SmallVector<int64_t, 4> shape;  // the sizes, then the strides
  Object type;
  uint32_t flags = 0, storage_flags = 0;
  ScalarType dtype = ScalarType::Undefined;
  bool requires_grad = false, is_leaf = true;
};

// One tensor object, as it was when the tape first saw it.
struct Value {
  enum Origin : uint8_t {
    kMade,
    kInput,
    kFetched,  // the `.grad` of an input, or a number that the function only returns
  };

  Form form;
  Origin origin;
  ValueId owner;   // the value whose memory it shows, which may be itself
  int64_t offset;  // in bytes: from the owner's first element unless that was made, or its storage
  int64_t nbytes = 0;     // of its storage if it was made, and else of what it spans
  bool is_bound = false;  // some step's result, which a gradient inside a pass is not
};

inline bool are_same_elements(const Value& first, const Value& second) {
  return first.owner == second.owner && first.offset == second.offset &&
         first.form.dtype == second.form.dtype &&
         IntArrayRef(first.form.shape) == IntArrayRef(second.form.shape);
}

// Numbers tensors. It keeps each alive only until nothing else does, so numbers are never confused.
class Values {
 public:
  Value& operator[](ValueId id) { return values_[id]; }
  const Value& operator[](ValueId id) const { return values_[id]; }
  ValueId size() const { return values_.size(); }
  // Whether its memory outlives the function.
  bool is_shared(ValueId id) const { return values_[values_[id].owner].origin != Value::kMade; }

  ValueId find(const Tensor& tensor) const;
  // `source` is a value that shares its memory, if any does.
  ValueId add(const Tensor& tensor, Value::Origin origin, ValueId source = kNoValue);
  ValueId add_number();
  // Only for a value that the current call has been given or has returned.
  const Tensor& tensor(ValueId id) const { return tensors_[id]; }
  void drop_dead_tensors();
  void drop_all_tensors();

 private:
  std::vector<Value> values_;
  std::vector<Tensor> tensors_;
  std::unordered_map<const TensorImpl*, ValueId> ids_;
  int64_t weight_ = 0, weight_to_prune_ = 0;
};

struct Step {
  StoredCall call;
  // In place of a call: Python's own function, and one that returns a function that undoes it.
  Object live, snapshot;
  GradState mode;
  Pattern result;
  SmallVector<ValueId, 2> bound;  // the results that are new
  SmallVector<ValueId, 3> read, dying;

  // What outlives the function: elements, the `.grad` and flags of inputs, and a random stream.
  std::vector<ValueId> written, regraded;
  GeneratorImpl* generator = nullptr;

  bool may_fail = false;   // for other elements: it may raise, or give another number or shape
  bool is_undone = false;  // a later step may fail, so its effects are logged

  bool has_effects() const { return live || generator || !written.empty() || !regraded.empty(); }
};

// Puts this thread in each step's grad mode, and back in its own at the end.
class Modes {
 public:
  Modes() : state_(grad_state()), own_(state_) {}
  Modes(const Modes&) = delete;
  ~Modes() { enter(own_); }

  RL_INLINE void enter(GradState mode) {
    if (RL_UNLIKELY(mode.inference != state_.inference)) set_inference_mode(mode.inference);
    state_.enabled = mode.enabled;
  }

 private:
  GradState& state_;
  const GradState own_;
};

template <class Values>
bool contains(const Values& values, ValueId id) {
  return std::find(values.begin(), values.end(), id) != values.end();
}

}  // namespace rushlight::compile
