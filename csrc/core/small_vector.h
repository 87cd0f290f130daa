// A vector whose first elements need no allocation.
#pragma once

#include <cstdlib>
#include <cstring>
#include <new>
#include <utility>

#include "core/array_ref.h"
#include "core/macros.h"

namespace rushlight {

// Growing moves elements as bytes, so T must not point into itself. Numbers, handles and
// SmallVectors all qualify.
template <class T, int kInline>
class SmallVector {
 public:
  SmallVector() {}
  explicit SmallVector(int64_t count, const T& value = T()) { resize(count, value); }
  SmallVector(ArrayRef<T> values) { append(values); }
  SmallVector(std::initializer_list<T> values) { append(values); }
  SmallVector(const SmallVector& other) { append(other); }
  SmallVector(SmallVector&& other) noexcept { take(other); }
  SmallVector& operator=(SmallVector other) noexcept {
    this->~SmallVector();
    take(other);
    return *this;
  }
  ~SmallVector() {
    clear();
    if (RL_UNLIKELY(on_heap())) std::free(heap_);
  }

  T* data() { return RL_UNLIKELY(on_heap()) ? heap_ : reinterpret_cast<T*>(inline_); }
  const T* data() const { return const_cast<SmallVector*>(this)->data(); }
  int64_t size() const { return size_; }
  bool empty() const { return size_ == 0; }
  bool on_heap() const { return capacity_ > kInline; }
  T* begin() { return data(); }
  T* end() { return data() + size_; }
  const T* begin() const { return data(); }
  const T* end() const { return data() + size_; }
  T& operator[](int64_t index) { return data()[index]; }
  const T& operator[](int64_t index) const { return data()[index]; }
  T& back() { return data()[size_ - 1]; }
  const T& back() const { return data()[size_ - 1]; }

  void reserve(int64_t count) {
    if (RL_UNLIKELY(count > capacity_)) grow(count);
  }
  RL_INLINE void push_back(T value) {
    reserve(size_ + 1);
    new (end()) T(std::move(value));
    ++size_;
  }
  // The arguments must not refer to elements of this vector.
  template <class... Arguments>
  RL_INLINE void emplace_back(Arguments&&... arguments) {
    reserve(size_ + 1);
    new (end()) T{std::forward<Arguments>(arguments)...};
    ++size_;
  }
  void pop_back() { data()[--size_].~T(); }
  void append(ArrayRef<T> values) {
    reserve(size_ + values.size());
    T* next = end();
    for (const T& value : values) new (next++) T(value);
    size_ += values.size();
  }
  void resize(int64_t count, const T& value = T()) {
    reserve(count);
    while (size_ > count) pop_back();
    for (T* first = data(); size_ < count; ++size_) new (first + size_) T(value);
  }
  void insert(int64_t index, T value) {
    push_back(std::move(value));
    for (int64_t i = size_ - 1; i > index; --i) std::swap(data()[i], data()[i - 1]);
  }
  void erase(int64_t index) {
    for (int64_t i = index; i + 1 < size_; ++i) std::swap(data()[i], data()[i + 1]);
    pop_back();
  }
  void clear() {
    if constexpr (std::is_trivially_destructible_v<T>) size_ = 0;
    while (size_ > 0) pop_back();
  }

 private:
  void take(SmallVector& other) {
    std::memcpy(static_cast<void*>(this), &other, sizeof(SmallVector));
    other.size_ = 0;
    other.capacity_ = kInline;
  }

  RL_NOINLINE void grow(int64_t count) {
    if (count < 2 * capacity_) count = 2 * capacity_;
    size_t bytes;
    if (__builtin_mul_overflow(count, sizeof(T), &bytes)) throw std::bad_alloc();
    void* block = std::malloc(bytes);
    if (!block) throw std::bad_alloc();
    std::memcpy(block, static_cast<void*>(data()), size_ * sizeof(T));
    if (on_heap()) std::free(heap_);
    heap_ = static_cast<T*>(block);
    capacity_ = count;
  }

  int64_t size_ = 0;
  int64_t capacity_ = kInline;
  union {
    T* heap_;
    alignas(T) char inline_[kInline * sizeof(T)];
  };
};

// Sizes, strides or dimension numbers.
using Dims = SmallVector<int64_t, 6>;

}  // namespace rushlight
