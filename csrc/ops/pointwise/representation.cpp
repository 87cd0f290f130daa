#include "generated/ops/representation.h"

#include "core/dispatch.h"
#include "core/promotion.h"
#include "core/tensor_iterator.h"
#include "generated/ops/copies.h"
#include "generated/ops/views.h"
#include "ops/deliver.h"
#include "ops/elements.h"
#include "simd/vec.h"

namespace rushlight {

Tensor native::nextafter(const Tensor& input, const Tensor& other, Destination destination) {
  const ScalarType type =
      input.dtype() == other.dtype() ? input.dtype() : result_type(input, other);
  if (!is_half_precision(type))
    return pointwise_to(destination, pointwise_ops::next_after, input, other);
  const double roundoff = type == kHalf ? 0x1p-11 : 0x1p-8;
  return pointwise_to(destination, pointwise_ops::next_after_rounding, input, other,
                      roundoff * (1 + 2 * roundoff), type == kHalf ? 0x1p-24 : 0x1p-133,
                      largest_finite(type));
}

Tensor native::from_parts(const Tensor& first, const Tensor& second) {
  const TensorIterator iterator =
      TensorIteratorConfig("complex")
          .declare_static_dtype(first.dtype() == kFloat ? kComplexFloat : kComplexDouble)
          .add_output({})
          .add_input(first)
          .add_input(second)
          .build();
  dispatch<kFloatTypes>(first.dtype(), "complex", [&]<class T>() {
    iterator.for_each([](char** data, const int64_t* strides, int64_t count) {
      const char *real = data[1], *imaginary = data[2];
      char* out = data[0];
      if (sizeof(T) == 4 && strides[0] == 2 * sizeof(T) && strides[1] == sizeof(T) &&
          strides[2] == sizeof(T)) {
        using V = simd::Vec<T, 4>;
        for (; count >= 4;
             count -= 4, out += 2 * sizeof(V), real += sizeof(V), imaginary += sizeof(V)) {
          const auto a = V::load(real).raw, b = V::load(imaginary).raw;
          V(__builtin_shufflevector(a, b, 0, 4, 1, 5)).store(out);
          V(__builtin_shufflevector(a, b, 2, 6, 3, 7)).store(out + sizeof(V));
        }
      }
      for (; count > 0; --count, out += strides[0], real += strides[1], imaginary += strides[2]) {
        *reinterpret_cast<Complex<T>*>(out) = {*reinterpret_cast<const T*>(real),
                                               *reinterpret_cast<const T*>(imaginary)};
      }
    });
  });
  return iterator.output();
}

Tensor native::nan_to_num(const Tensor& input, std::optional<double> nan,
                          std::optional<double> posinf, std::optional<double> neginf,
                          Destination destination) {
  if (input.is_floating_point()) {
    const double largest = largest_finite(input.dtype());
    return pointwise_to(destination, pointwise_ops::made_finite, input, nan.value_or(0),
                        posinf.value_or(largest), neginf.value_or(-largest));
  }
  Tensor result = clone(input);
  if (input.is_complex()) nan_to_num_(rushlight::view_as_real(result), nan, posinf, neginf);
  if (!destination.tensor) return result;
  return destination.in_place ? deliver_in_place(result, input, "nan_to_num_")
                              : deliver(result, *destination.tensor, "nan_to_num");
}

}  // namespace rushlight
