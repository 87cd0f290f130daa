#include "ops/shaping/copy_elements.h"

#include <cstring>

#include "core/dispatch.h"
#include "core/empty.h"
#include "ops/elements.h"
#include "ops/pointwise/tiles.h"
#include "simd/cpu_kernel_vec.h"

namespace rushlight {
namespace {

bool is_small_and_plain(const Tensor& tensor) {
  return tensor.is_contiguous() && !tensor.has(kNotPlainData) && tensor.numel() < 2 * kGrainSize;
}

bool are_apart(const Tensor& a, const Tensor& b) {
  return a.bytes() + a.nbytes() <= b.bytes() || b.bytes() + b.nbytes() <= a.bytes();
}

void cast_block(const Block& to, ScalarType to_type, const Block& from, ScalarType from_type,
                int64_t all_columns, int64_t all_rows, bool is_streamed) {
  const int64_t to_bytes = element_size(to_type), from_bytes = element_size(from_type);
  const bool has_gaps = from.column_step > from_bytes;
  const bool transposed = has_gaps && from.row_step == from_bytes;
  const bool takes_turns = is_streamed && has_gaps && !transposed && to.column_step == to_bytes;
  const int64_t widest = to_bytes > from_bytes ? to_bytes : from_bytes;
  const TileShape shape(all_columns, all_rows, takes_turns ? kTurnsInTile * widest : widest,
                        transposed);
  shape.cover(all_columns, all_rows,
              [&](int64_t column, int64_t row, int64_t columns, int64_t rows) {
                const Block target = offset(to, column, row), source = offset(from, column, row);
                if (takes_turns) fetch_next_tile(target, columns, rows);
                // A tensor cast onto its own memory, as another dtype, goes through the tile.
                if (is_flat(target, columns, rows, to_bytes) && target.data != source.data) {
                  return gather_tile(target.data, to_type, source, from_type, columns, rows);
                }
                Tile tile;
                gather_tile(tile.data, to_type, source, from_type, columns, rows);
                scatter_tile(target, to_type, tile.data, to_type, columns, rows);
              });
}

// Applies, in memory, the bits in which a copy's source and target differed.
RL_COLD void flip_signs(const Tensor& target, uint32_t bits) {
  const bool negates = bits & TensorImpl::kNegative, conjugates = bits & TensorImpl::kConjugate;
  const TensorIterator iterator =
      TensorIteratorConfig("copy_").add_output(target).add_input(target).build();
  if (target.is_complex()) {
    const double real_sign = negates ? -1 : 1, imaginary_sign = negates != conjugates ? -1 : 1;
    dispatch<kComplexTypes>(target.dtype(), "copy_", [&]<class T>() {
      cpu_kernel(iterator,
                 [=](T z) { return T(Complex<double>(real_sign * z.re, imaginary_sign * z.im)); });
    });
  } else if (negates) {
    cpu_kernel_vec(iterator, [](double x) { return -x; }, [](Vectorized<double> x) { return -x; });
  }
}

void fill_with_element(const Tensor& target, char* element) {
  const int64_t bytes = target.element_size();
  const Block source{element, 0, 0};
  if (is_small_and_plain(target)) {
    return kernels::copy_block(Block{target.unchecked_bytes(), bytes, 0}, source, target.numel(), 1,
                               bytes);
  }
  // Writing one value to a location twice is harmless, so the target may overlap itself.
  const TensorIterator iterator = TensorIteratorConfig("fill_")
                                      .set_check_mem_overlap(false)
                                      .resize_outputs(false)
                                      .add_output(target)
                                      .build();
  iterator.for_each([&](char** data, const int64_t* strides, int64_t columns, int64_t rows) {
    kernels::copy_block(Block{data[0], strides[0], strides[1]}, source, columns, rows, bytes);
  });
}

}  // namespace

void copy_elements(const Tensor& target, const Tensor& source) {
  const ScalarType to_type = target.dtype(), from_type = source.dtype();
  if (is_small_and_plain(target) && is_small_and_plain(source) &&
      target.sizes() == source.sizes() && are_apart(target, source)) {
    char *to = target.unchecked_bytes(), *from = source.unchecked_bytes();
    if (to_type != from_type) kernels::cast_elements(to, to_type, from, from_type, target.numel());
    else if (target.numel() > 0) std::memcpy(to, from, target.nbytes());
    return;
  }
  RL_CHECK_AS(NotImplemented, target.is_meta() || !source.is_meta(),
              "Cannot copy out of meta tensor; no data!");
  const bool changes_device = target.is_meta() && !source.is_meta();
  const TensorIterator iterator =
      TensorIteratorConfig("copy_")
          .check_all_same_dtype(false)
          .resize_outputs(false)
          .add_output(target)
          .add_input(changes_device ? allocate(source.sizes(), from_type, kMeta) : source)
          .build();
  const bool is_streamed = target.numel() >= kStreamedElements;
  iterator.for_each([=](char** data, const int64_t* strides, int64_t columns, int64_t rows) {
    const Block to{data[0], strides[0], strides[2]}, from{data[1], strides[1], strides[3]};
    if (to_type == from_type) kernels::copy_block(to, from, columns, rows, element_size(to_type));
    else cast_block(to, to_type, from, from_type, columns, rows, is_streamed);
  });
  if (const uint32_t bits = (target.impl()->flags ^ source.impl()->flags) & TensorImpl::kLazyBits)
    flip_signs(target, bits);
}

void fill_elements(const Tensor& target, Scalar value) {
  Complex<double> element;
  value.store(&element, target.dtype());
  fill_with_element(target, reinterpret_cast<char*>(&element));
  if (const uint32_t bits = target.impl()->flags & TensorImpl::kLazyBits) flip_signs(target, bits);
}

void zero_elements(const Tensor& target) {
  if (is_small_and_plain(target) && target.numel() > 0) {
    std::memset(target.unchecked_bytes(), 0, target.nbytes());
    return;
  }
  Complex<double> zero(0);
  fill_with_element(target, reinterpret_cast<char*>(&zero));
}

}  // namespace rushlight
