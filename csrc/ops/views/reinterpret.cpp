// Views that read the same bytes as other numbers.
#include "autograd/record.h"
#include "core/empty.h"
#include "core/geometry.h"
#include "generated/ops/copies.h"
#include "generated/ops/views.h"
#include "ops/views/window.h"

namespace rushlight {
namespace {

Tensor retyped(const Tensor& input, ScalarType dtype, IntArrayRef sizes, IntArrayRef strides) {
  // Narrower elements are more, and the sizes of an empty tensor are not bounded by memory.
  if (input.numel() == 0) checked_numel(sizes);
  Tensor view = alias(input, sizes, strides, input.impl()->byte_offset);
  view.impl()->dtype = dtype;
  return view;
}

Tensor toggled(const Tensor& input, uint32_t bit) {
  Tensor view = alias(input);
  view.impl()->flags ^= bit;
  return view;
}

}  // namespace

Tensor view(const Tensor& input, ScalarType dtype) {
  if (dtype == input.dtype()) return alias(input);
  RL_CHECK(!input.has(TensorImpl::kLazyBits),
           "view: resolve the conjugate or negative bit before viewing as ", dtype);
  const int64_t from = input.element_size(), to = element_size(dtype);
  Dims sizes(input.sizes()), strides(input.strides());
  if (from != to) {
    RL_CHECK(input.dim() > 0 && strides.back() == 1, "view: to see ", input.dtype(), " as ", dtype,
             " the last stride must be 1, but the strides are ", strides);
    bool divides = input.impl()->byte_offset % to == 0;
    for (int64_t d = 0; d < input.dim(); ++d) {
      int64_t& count = d == input.dim() - 1 ? sizes[d] : strides[d];
      if (from < to) {
        divides &= count % (to / from) == 0;
        count /= to / from;
      } else {
        RL_CHECK(!__builtin_mul_overflow(count, from / to, &count), "view: as ", dtype,
                 ", the sizes ", input.sizes(), " or strides ", input.strides(), " would overflow");
      }
    }
    RL_CHECK(divides, "view: to see ", input.dtype(), " as ", dtype,
             " the offset, last size and other "
             "strides must be whole elements, but sizes are ",
             input.sizes(), " and strides ", input.strides());
  }
  return retyped(input, dtype, sizes, strides);
}

Tensor native::view_as_real(const Tensor& input) {
  RL_CHECK(input.is_complex(), "view_as_real is only supported for complex tensors, not ",
           input.dtype());
  RL_CHECK(!input.has(TensorImpl::kConjugate),
           "view_as_real doesn't work on unresolved conjugated tensors; call resolve_conj() first");
  const Window parts = Window(input).as_real();
  return retyped(input, to_real(input.dtype()), parts.sizes, parts.strides);
}

Tensor native::view_as_complex(const Tensor& input) {
  RL_CHECK(input.dtype() == kFloat || input.dtype() == kDouble,
           "view_as_complex is only supported for float32 and float64 tensors, not ",
           input.dtype());
  RL_CHECK(input.dim() > 0 && input.size(-1) == 2 && input.stride(-1) == 1,
           "view_as_complex needs a last dimension of size 2 and stride 1, but sizes are ",
           input.sizes(), " and strides ", input.strides());
  Dims strides(input.strides().slice(0, input.dim() - 1));
  bool even = input.storage_offset() % 2 == 0;
  for (int64_t d = 0; d < strides.size(); ++d) {
    even &= strides[d] % 2 == 0 || input.sizes()[d] == 1;
    strides[d] /= 2;
  }
  RL_CHECK(even, "view_as_complex needs an even storage offset and even strides, but they are ",
           input.storage_offset(), " and ", input.strides());
  return retyped(input, to_complex(input.dtype()), input.sizes().slice(0, strides.size()), strides);
}

Tensor native::conjugate_view(const Tensor& input) {
  RL_CHECK(input.is_complex(), "only a complex tensor has a conjugate bit, not ", input.dtype());
  return toggled(input, TensorImpl::kConjugate);
}

Tensor native::negative_view(const Tensor& input) { return toggled(input, TensorImpl::kNegative); }

Tensor conj(const Tensor& input) { return input.is_complex() ? conjugate_view(input) : input; }

Tensor resolve_conj(const Tensor& input) {
  return input.has(TensorImpl::kConjugate) ? clone(input) : input;
}

Tensor resolve_neg(const Tensor& input) {
  return input.has(TensorImpl::kNegative) ? clone(input) : input;
}

Tensor real(const Tensor& input) {
  if (!input.is_complex()) return input;
  return select(view_as_real(input.has(TensorImpl::kConjugate) ? conj(input) : input), -1, 0);
}

Tensor imag(const Tensor& input) {
  RL_CHECK(input.is_complex(),
           "imag is not implemented for tensors with non-complex dtypes, such as ", input.dtype());
  return input.has(TensorImpl::kConjugate) ? negative_view(imag(conj(input)))
                                           : select(view_as_real(input), -1, 1);
}

Tensor adjoint(const Tensor& input) { return conj(matrix_transpose(input)); }

Tensor hermitian(const Tensor& input) {
  RL_CHECK(input.dim() == 0 || input.dim() == 2, "H needs a matrix, but got a ", input.dim(),
           "-D tensor; use mH for batches");
  return adjoint(input);
}

}  // namespace rushlight
