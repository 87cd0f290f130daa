// Each of the design's five rules beside its alternative. The functions are opaque to their
// callers, as they would be across the library's boundary.
#pragma once

#ifdef __clang__
#define OPAQUE [[gnu::noinline, gnu::weak]]
#else
#define OPAQUE [[gnu::noipa]]
#endif

namespace rules {

using namespace rushlight;

// Keeps the compiler from knowing a value.
template <class T>
RL_INLINE T hidden(T value) {
  asm volatile("" : "+r"(value));
  return value;
}

// Options by value or by reference, through two layers that each set a field.
OPAQUE Tensor make_by_value(TensorOptions options) { return empty({0}, options); }
OPAQUE Tensor new_by_value(TensorOptions options) { return make_by_value(options.device(kCPU)); }
OPAQUE Tensor make_by_reference(const TensorOptions& options) { return empty({0}, options); }
OPAQUE Tensor new_by_reference(const TensorOptions& options) {
  return make_by_reference(options.device(kCPU));
}

// Options that copy the thread's defaults when they are built.
inline TensorOptions eager_options() {
  return TensorOptions::thread_defaults().over(TensorOptions(get_default_dtype()).device(kCPU));
}

// `empty` that always makes a second pass for the memory format.
OPAQUE Tensor empty_with_restride(IntArrayRef sizes, MemoryFormat format) {
  Tensor result = empty(sizes, {});
  TensorImpl* impl = result.impl();
  if (format != MemoryFormat::Contiguous) return empty(sizes, format);
  for (int64_t d = impl->ndim - 1, stride = 1; d >= 0; --d) {
    impl->shape[impl->ndim + d] = stride;
    stride *= sizes[d] > 1 ? sizes[d] : 1;
  }
  measure(impl);
  return result;
}
OPAQUE Tensor empty_without_restride(IntArrayRef sizes, MemoryFormat format) {
  return empty(sizes, format);
}

// A row's loop, erased once by for_each, or once before that as well.
inline constexpr auto kAddRow = [](char** data, const int64_t* strides, int64_t count) {
  for (int64_t i = 0; i < count; ++i) {
    const float value = *reinterpret_cast<float*>(data[1] + i * strides[1]);
    *reinterpret_cast<float*>(data[0] + i * strides[0]) = value + value;
  }
};
OPAQUE void erased_once(const TensorIterator& iterator) { iterator.for_each(kAddRow); }
OPAQUE void erased_twice(const TensorIterator& iterator,
                         function_ref<void(char**, const int64_t*, int64_t)> row) {
  iterator.for_each(row);
}

// Sixteen bytes, with a complex value counted on the heap.
class HeapScalar {
 public:
  HeapScalar(int64_t value) : tag_(kLong), integer_(value) {}
  HeapScalar(const HeapScalar& other) : tag_(other.tag_), integer_(other.integer_) {
    if (tag_ == kComplexDouble) ++boxed_->references;
  }
  ~HeapScalar() {
    if (tag_ == kComplexDouble && --boxed_->references == 0) delete boxed_;
  }
  template <class T>
  T cast() const {
    return tag_ == kDouble ? real_ : tag_ == kLong ? integer_ : boxed_->value.re;
  }

 private:
  struct Boxed {
    int64_t references;
    Complex<double> value;
  };

  ScalarType tag_;
  union {
    int64_t integer_;
    double real_;
    Boxed* boxed_;
  };
};

// Thirty-two bytes, with room for a complex value.
class alignas(16) WideScalar {
 public:
  WideScalar(int64_t value) : tag_(kLong), integer_(value) {}
  template <class T>
  T cast() const {
    return tag_ == kLong ? integer_ : complex_.re;
  }

 private:
  ScalarType tag_;
  union {
    int64_t integer_;
    Complex<double> complex_;
  };
};
static_assert(sizeof(HeapScalar) == 16 && sizeof(WideScalar) == 32);

// Two numbers on their way down through two layers, as in `t.add(a, b)`.
template <class Passed>
OPAQUE double kernel(Passed other, Passed alpha) {
  return other.template cast<double>() * alpha.template cast<double>();
}
template <class Passed>
OPAQUE double operation(Passed other, Passed alpha) {
  return kernel<Passed>(other, alpha) + 1;
}

}  // namespace rules
