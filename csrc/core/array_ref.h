// A borrowed run of values.
#pragma once

#include <cstddef>
#include <cstdint>
#include <initializer_list>
#include <optional>
#include <type_traits>

namespace rushlight {

template <class T>
class ArrayRef {
 public:
  constexpr ArrayRef() = default;
  constexpr ArrayRef(const T* data, int64_t size) : data_(data), size_(size) {}
  constexpr ArrayRef(const T& one) : data_(&one), size_(1) {}
  // A braced list lives until the end of the call that it is an argument of.
  constexpr ArrayRef(const std::initializer_list<T>& list)
      : ArrayRef(std::begin(list), static_cast<int64_t>(list.size())) {}
  template <class Container>
    requires requires(const Container& c, const T* first) { first = c.data(); }
  constexpr ArrayRef(const Container& values)
      : data_(values.data()), size_(static_cast<int64_t>(values.size())) {}

  constexpr const T* data() const { return data_; }
  constexpr int64_t size() const { return size_; }
  constexpr bool empty() const { return size_ == 0; }
  constexpr const T* begin() const { return data_; }
  constexpr const T* end() const { return data_ + size_; }
  constexpr const T& operator[](int64_t index) const { return data_[index]; }
  constexpr const T& front() const { return data_[0]; }
  constexpr const T& back() const { return data_[size_ - 1]; }
  constexpr ArrayRef slice(int64_t start, int64_t count) const { return {data_ + start, count}; }
  constexpr ArrayRef slice(int64_t start) const { return slice(start, size_ - start); }

 private:
  const T* data_ = nullptr;
  int64_t size_ = 0;
};

using IntArrayRef = ArrayRef<int64_t>;

// Unlike a plain std::optional, this binds to the caller's temporaries, so `0` and `{0, 1}` work.
struct OptionalIntArrayRef : std::optional<IntArrayRef> {
  OptionalIntArrayRef() = default;
  OptionalIntArrayRef(std::nullopt_t) {}
  OptionalIntArrayRef(std::optional<IntArrayRef> values) : optional(values) {}
  OptionalIntArrayRef(const int64_t& one) : optional(IntArrayRef(one)) {}
  OptionalIntArrayRef(const std::initializer_list<int64_t>& list) : optional(IntArrayRef(list)) {}
  template <class Container>
    requires requires(const Container& values) { values.data(); }
  OptionalIntArrayRef(const Container& values) : optional(IntArrayRef(values)) {}
};

constexpr bool operator==(IntArrayRef left, IntArrayRef right) {
  if (left.size() != right.size()) return false;
  for (int64_t i = 0; i < left.size(); ++i) {
    if (left[i] != right[i]) return false;
  }
  return true;
}

// The caller knows that it fits: these are the sizes of an existing tensor.
constexpr int64_t product(IntArrayRef values) {
  int64_t total = 1;
  for (int64_t value : values) total *= value;
  return total;
}

}  // namespace rushlight
