// Included inside class Tensor, for extensions only.

#include "generated/tensor_methods.h"

template <class T, int N>
TensorAccessor<T, N> accessor() const& {
  RL_CHECK(dim() == N, "accessor: expected ", N, " dimensions, but the tensor has ", dim());
  return {data_ptr<T>(), sizes().data(), strides().data()};
}
// It would outlive the tensor.
template <class T, int N>
TensorAccessor<T, N> accessor() && = delete;

template <class T>
T item() const {
  return item().template to<T>();
}

inline Tensor operator[](int64_t index) const;
inline Tensor to(TensorOptions options) const;
inline void backward(const Tensor& gradient = {}, std::optional<bool> retain_graph = {},
                     bool create_graph = false) const;
