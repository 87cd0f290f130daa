// Indexing into a tensor's memory with no checks and no Python, so it is safe without the GIL.
#pragma once

#include <cstdint>

namespace rushlight {

// Valid while its tensor is alive and keeps its shape.
template <class T, int N>
class TensorAccessor {
 public:
  TensorAccessor(T* data, const int64_t* sizes, const int64_t* strides)
      : data_(data), sizes_(sizes), strides_(strides) {}

  T* data() const { return data_; }
  int64_t size(int dim) const { return sizes_[dim]; }
  int64_t stride(int dim) const { return strides_[dim]; }

  decltype(auto) operator[](int64_t index) const {
    T* first = data_ + index * strides_[0];
    if constexpr (N == 1) return *first;
    else return TensorAccessor<T, N - 1>(first, sizes_ + 1, strides_ + 1);
  }

 private:
  T* data_;
  const int64_t* sizes_;
  const int64_t* strides_;
};

}  // namespace rushlight
