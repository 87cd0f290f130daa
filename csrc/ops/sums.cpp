#include "ops/sums.h"

#include "core/dispatch.h"
#include "core/geometry.h"
#include "core/tensor_iterator.h"
#include "generated/ops/copies.h"
#include "generated/ops/factories.h"
#include "generated/ops/sums.h"
#include "generated/ops/views.h"

namespace rushlight {
namespace {

uint64_t reduced_dims(std::optional<IntArrayRef> dim, int64_t ndim) {
  if (!dim || dim->empty()) return ~uint64_t{0};
  uint64_t chosen = 0;
  for (int64_t d : *dim) {
    const uint64_t bit = uint64_t{1} << wrap_dim(d, ndim);
    RL_CHECK(!(chosen & bit), "dim ", d, " appears multiple times in ", *dim);
    chosen |= bit;
  }
  return chosen;
}

Dims reduced_shape(IntArrayRef sizes, uint64_t reduced, bool keepdim) {
  Dims shape;
  for (int64_t d = 0; d < sizes.size(); ++d) {
    if (!(reduced >> d & 1)) shape.push_back(sizes[d]);
    else if (keepdim) shape.push_back(1);
  }
  return shape;
}

}  // namespace

Tensor native::sum(const Tensor& input, std::optional<IntArrayRef> dim, bool keepdim,
                   std::optional<ScalarType> dtype) {
  const ScalarType result_type = dtype.value_or(is_integral(input.dtype()) ? kLong : input.dtype());
  const ScalarType wide = is_integral(result_type)  ? kLong
                          : is_complex(result_type) ? kComplexDouble
                                                    : kDouble;
  const uint64_t reduced = reduced_dims(dim, input.dim());
  const Tensor total =
      zeros(reduced_shape(input.sizes(), reduced, true), input.options().dtype(wide));
  const TensorIterator iterator = TensorIteratorConfig("sum")
                                      .is_reduction(true)
                                      .add_output(total)
                                      .add_input(to(to(input, result_type), wide))
                                      .build();
  dispatch<type_set(kLong, kDouble, kComplexDouble)>(wide, "sum", [&]<class T>() {
    iterator.serial_for_each([](char** data, const int64_t* strides, int64_t count) {
      for (int64_t i = 0; i < count; ++i) {
        *reinterpret_cast<T*>(data[0] + i * strides[0]) +=
            *reinterpret_cast<T*>(data[1] + i * strides[1]);
      }
    });
  });
  return clone(
      to(rushlight::view(total, reduced_shape(input.sizes(), reduced, keepdim)), result_type));
}

Tensor sum_to_size(const Tensor& input, IntArrayRef size) {
  RL_CHECK(is_expandable_to(size, input.sizes()), "sum_to_size: size ", size,
           " is not expandable to size ", input.sizes());
  const int64_t extra = input.dim() - size.size();
  Dims dims;
  for (int64_t d = 0; d < input.dim(); ++d) {
    if (d < extra || size[d - extra] != input.sizes()[d]) dims.push_back(d);
  }
  return dims.empty() ? input : view(sum(input, IntArrayRef(dims), true), size);
}

Tensor sum_backward(const Tensor& grad, IntArrayRef sizes, std::optional<IntArrayRef> dim) {
  return expand(reshape(grad, reduced_shape(sizes, reduced_dims(dim, sizes.size()), true)), sizes);
}

}  // namespace rushlight
