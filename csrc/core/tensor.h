// The owning handle to a tensor. Creating, copying and destroying one needs the GIL.
#pragma once

#include <optional>
#include <tuple>

#include "core/small_vector.h"
#include "core/tensor_impl.h"
#include "core/tensor_options.h"

namespace rushlight {

class Tensor;
struct GeneratorImpl;
using TensorList = ArrayRef<Tensor>;

[[noreturn]] RL_COLD void fail_dim_out_of_range(int64_t dim, int64_t ndim);
[[noreturn]] RL_COLD void fail_mixed_devices(const char* operation);

// A dimension number counted from the front. A tensor without dimensions accepts 0 and -1.
RL_INLINE int64_t wrap_dim(int64_t dim, int64_t ndim) {
  const int64_t count = ndim > 0 ? ndim : 1, wrapped = dim < 0 ? dim + count : dim;
  if (RL_UNLIKELY(wrapped < 0 || wrapped >= count)) fail_dim_out_of_range(dim, count);
  return wrapped;
}

// A borrowed tensor or a number, in two registers.
class Operand {
 public:
  constexpr Operand() = default;
  Operand(const Tensor& tensor);
  template <class T>
    requires std::is_constructible_v<Scalar, T> && (!std::is_pointer_v<T>)
  constexpr Operand(T number) : value_(number) {}

  bool is_tensor() const { return value_.tag_ == Scalar::kTensorTag; }
  TensorImpl* impl() const { return reinterpret_cast<TensorImpl*>(value_.value_); }
  // Valid while this Operand is.
  const Tensor& tensor() const;
  Scalar scalar() const { return value_; }
  Category category() const {
    return is_tensor() ? rushlight::category(impl()->dtype) : value_.category();
  }

 private:
  Scalar value_;
};

class Tensor {
 public:
  // An undefined tensor, which stands for None.
  constexpr Tensor() = default;
  explicit Tensor(Ref<TensorImpl> impl) : impl_(std::move(impl)) {}

  // A new handle to a Python object for which is_tensor() holds.
  static Tensor borrow(PyObject* object) {
    return Tensor(Ref<TensorImpl>::borrow(reinterpret_cast<TensorImpl*>(object)));
  }
  // Reads a pointer that something else keeps alive as a handle, with no counting.
  template <class Pointer>
    requires(sizeof(Pointer) == sizeof(void*))
  static const Tensor& in(const Pointer& slot) {
    return reinterpret_cast<const Tensor&>(slot);
  }

  bool defined() const { return static_cast<bool>(impl_); }
  bool is_same(const Tensor& other) const { return impl() == other.impl(); }
  TensorImpl* impl() const { return impl_.get(); }
  PyObject* object() const { return impl_.object(); }
  [[nodiscard]] PyObject* release() { return impl_.release(); }
  bool has(uint32_t any_of_flags) const { return impl_->flags & any_of_flags; }

  int64_t dim() const { return impl_->ndim; }
  int64_t numel() const { return impl_->numel; }
  IntArrayRef sizes() const { return {impl_->shape, dim()}; }
  IntArrayRef strides() const { return {impl_->shape + dim(), dim()}; }
  int64_t size(int64_t index) const { return sizes()[existing_dim(index)]; }
  int64_t stride(int64_t index) const { return strides()[existing_dim(index)]; }
  int64_t storage_offset() const { return impl_->byte_offset / element_size(); }
  const Storage& storage() const { return impl_->storage; }

  ScalarType dtype() const { return impl_->dtype; }
  ScalarType scalar_type() const { return impl_->dtype; }
  int64_t element_size() const { return rushlight::element_size(dtype()); }
  int64_t nbytes() const { return numel() * element_size(); }
  bool is_floating_point() const { return is_floating(dtype()); }
  bool is_complex() const { return rushlight::is_complex(dtype()); }
  bool is_meta() const { return has(TensorImpl::kMeta); }
  Device device() const { return is_meta() ? kMeta : kCPU; }
  // Every field is set, so no guard reaches a tensor that is made with these.
  TensorOptions options() const {
    return TensorOptions(dtype())
        .device(device())
        .layout(kStrided)
        .requires_grad(false)
        .pinned_memory(false)
        .memory_format(MemoryFormat::Contiguous);
  }

  bool is_contiguous() const { return has(TensorImpl::kContiguous); }
  bool is_contiguous(MemoryFormat format) const;
  // Whether some order of the dimensions is contiguous.
  bool is_non_overlapping_and_dense() const;

  RL_INLINE bool requires_grad() const {
    return has(TensorImpl::kRequiresGrad) ||
           (impl_->base && impl_->base->flags & TensorImpl::kRequiresGrad);
  }
  const Tensor& set_requires_grad(bool wanted) const;
  const Tensor& grad() const { return in(impl_->grad); }
  const Tensor& base() const { return in(impl_->base); }
  bool is_inference() const { return storage()->flags & StorageImpl::kInference; }

  // The first element. Raises for a meta tensor.
  RL_INLINE char* bytes() const {
    if (RL_UNLIKELY(is_meta())) fail_no_data();
    return unchecked_bytes();
  }
  RL_INLINE char* unchecked_bytes() const { return storage()->data + impl_->byte_offset; }
  void* data_ptr() const { return bytes(); }
  // Raises unless T is the tensor's element type.
  template <class T>
  T* data_ptr() const {
    constexpr ScalarType kWanted = kScalarTypeOf<std::remove_const_t<T>>;
    if (RL_UNLIKELY(dtype() != kWanted)) fail_other_dtype(kWanted);
    return reinterpret_cast<T*>(bytes());
  }

  // Extensions get every operation as a method too. The core calls them as functions, so that a
  // new operation does not recompile all of it.
#ifdef RUSHLIGHT_TENSOR_METHODS
#include RUSHLIGHT_TENSOR_METHODS
#endif

 private:
  int64_t existing_dim(int64_t index) const {
    if (RL_UNLIKELY(dim() == 0)) fail_dim_out_of_range(index, 0);
    return wrap_dim(index, dim());
  }
  [[noreturn]] RL_COLD static void fail_no_data();
  [[noreturn]] RL_COLD void fail_other_dtype(ScalarType wanted) const;

  Ref<TensorImpl> impl_;
};

static_assert(sizeof(Tensor) == sizeof(void*), "Tensor::in relies on this");

using TensorVector = SmallVector<Tensor, 4>;

inline Operand::Operand(const Tensor& tensor) {
  value_.value_ = reinterpret_cast<uintptr_t>(tensor.impl());
  value_.tag_ = Scalar::kTensorTag;
}

inline const Tensor& Operand::tensor() const { return Tensor::in(value_.value_); }

}  // namespace rushlight
