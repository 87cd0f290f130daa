#include "core/tensor_iterator.h"

#include <cstring>

#include "core/empty.h"
#include "core/geometry.h"
#include "core/promotion.h"

namespace rushlight {
namespace {

// The stride in elements along dimension `d` of `sizes`, to which `tensor` broadcasts.
RL_INLINE int64_t broadcast_stride(const Tensor& tensor, IntArrayRef sizes, int64_t d) {
  const int64_t own = d - (sizes.size() - tensor.dim());
  return own < 0 || tensor.sizes()[own] != sizes[d] ? 0 : tensor.strides()[own];
}

RL_COLD Tensor snapshot(const Tensor& input) {
  const TensorIterator copy = TensorIteratorConfig().add_output({}).add_input(input).build();
  copy.for_each([bytes = input.element_size()](char** data, const int64_t* strides, int64_t count) {
    for (int64_t i = 0; i < count; ++i) {
      std::memcpy(data[0] + i * strides[0], data[1] + i * strides[1], bytes);
    }
  });
  return copy.output();
}

}  // namespace

TensorIteratorConfig& TensorIteratorConfig::add_output(const Tensor& output) {
  RL_CHECK(tensors_.size() == outputs_, operation_, ": outputs must be added before inputs");
  ++outputs_;
  tensors_.push_back(output);
  return *this;
}

TensorIteratorConfig& TensorIteratorConfig::add_input(const Tensor& input) {
  RL_CHECK(input.defined(), operation_, ": an input is undefined");
  tensors_.push_back(input);
  return *this;
}

TensorIterator::TensorIterator(TensorIteratorConfig& config)
    : tensors_(std::move(config.tensors_)), outputs_(config.outputs_) {
  RL_CHECK(ntensors() > 0 && ntensors() <= kMaxOperands, config.operation_, ": expected 1 to ",
           kMaxOperands, " operands, not ", ntensors());
  // A resize waits for other threads, so do that before trusting any shape.
  if (config.resize_outputs_ && outputs_ > 0 && output().defined()) wait_for_running_kernels();
  const HoldInterpreterLock shapes_stay_as_checked;
  choose_dtype(config);
  const Dims sizes = broadcast_shape(config);
  if (config.set_check_mem_overlap_) check_overlap(config.operation_);
  lay_out(config, sizes);
}

void TensorIterator::choose_dtype(const TensorIteratorConfig& config) {
  Promotion promotion;
  bool has_cpu_data = false;
  for (int k = ntensors() - 1; k >= 0; --k) {
    const Tensor& tensor = tensors_[k];
    if (!tensor.defined()) continue;
    is_meta_ |= tensor.is_meta();
    has_cpu_data |= !tensor.is_meta() && (tensor.dim() > 0 || k < outputs_);
    if (common_dtype_ == ScalarType::Undefined) common_dtype_ = tensor.dtype();
    if (config.promote_inputs_to_common_dtype_) {
      if (k >= outputs_) promotion.add(tensor);
    } else if (config.check_all_same_dtype_) {
      RL_CHECK(tensor.dtype() == common_dtype_, config.operation_, ": found dtype ", tensor.dtype(),
               " but expected ", common_dtype_);
    }
  }
  if (RL_UNLIKELY(is_meta_ && has_cpu_data)) {
    // As a copy into a meta tensor may come from the cpu, so may an update of one in place.
    const Tensor& first = tensors_[0];
    bool updates_meta = false;
    for (int k = outputs_; outputs_ == 1 && k < ntensors(); ++k)
      updates_meta |= first.defined() && first.is_meta() && tensors_[k].is_same(first);
    if (!updates_meta) fail_mixed_devices(config.operation_);
  }
  if (config.promote_inputs_to_common_dtype_ && ninputs() > 0) common_dtype_ = promotion.result();
  if (config.promote_integer_inputs_to_float_ && is_integral(common_dtype_)) {
    common_dtype_ = get_default_dtype();
  }
}

Dims TensorIterator::broadcast_shape(const TensorIteratorConfig& config) const {
  const bool outputs_count = !config.resize_outputs_ || config.is_reduction_ || ninputs() == 0;
  Dims sizes;
  for (int k = outputs_count ? 0 : outputs_; k < ntensors(); ++k) {
    const Tensor& tensor = tensors_[k];
    if (!tensor.defined() || is_expandable_to(tensor.sizes(), sizes)) continue;
    if (sizes.empty()) sizes.append(tensor.sizes());
    else sizes = broadcast_shapes(sizes, tensor.sizes(), config.operation_);
  }
  if (outputs_count && !config.is_reduction_) {
    for (int k = 0; k < outputs_; ++k) {
      RL_CHECK(!output(k).defined() || output(k).sizes() == sizes, config.operation_,
               ": output with shape ", output(k).sizes(), " doesn't match the broadcast shape ",
               sizes);
    }
  }
  return sizes;
}

void TensorIterator::check_overlap(const char* operation) {
  for (int k = 0; k < outputs_; ++k) {
    if (!output(k).defined()) continue;
    check_no_internal_overlap(output(k), operation);
    for (int i = outputs_; i < ntensors(); ++i) {
      const Overlap found = overlap(output(k), tensors_[i]);
      if (found == Overlap::Partial) fail_overlap(operation);
      if (found == Overlap::Unknown) tensors_[i] = snapshot(tensors_[i]);
    }
  }
}

void TensorIterator::lay_out(const TensorIteratorConfig& config, IntArrayRef sizes) {
  const int ndim = static_cast<int>(sizes.size()), operands = ntensors();
  // Operands that already have their shape decide the order of dimensions.
  bool needs_shape[kMaxOperands];
  bool all_contiguous = true, all_full_size = true;
  int64_t strides[kMaxDims * kMaxOperands];
  for (int k = 0; k < operands; ++k) {
    const Tensor& tensor = tensors_[k];
    const bool full_size = tensor.defined() && tensor.sizes() == sizes;
    needs_shape[k] = k < outputs_ && !full_size && !(config.is_reduction_ && tensor.defined());
    if (!needs_shape[k]) {
      all_contiguous &= tensor.is_contiguous();
      all_full_size &= full_size;
    }
    for (int d = 0; d < ndim; ++d) {
      strides[d * operands + k] = needs_shape[k] ? 0 : broadcast_stride(tensor, sizes, d);
    }
  }
  int order[kMaxDims];
  if (all_contiguous && all_full_size) {
    for (int step = 0; step < ndim; ++step) order[step] = ndim - 1 - step;
  } else {
    order_dimensions(sizes, strides, operands, order);
  }

  numel_ = all_full_size ? product(sizes) : checked_numel(sizes);
  for (int k = 0; k < outputs_; ++k) {
    if (!needs_shape[k]) continue;
    int64_t dense[kMaxDims];
    bool row_major = true;
    for (int64_t step = 0, stride = 1; step < ndim; ++step) {
      const int d = order[step];
      row_major &= d == ndim - 1 - step;
      dense[d] = strides[d * operands + k] = stride;
      stride *= sizes[d] + (sizes[d] == 0);
    }
    Tensor& output = tensors_[k];
    if (output.defined()) {
      for (int i = outputs_; i < operands; ++i) {
        RL_CHECK(!output.is_same(tensors_[i]), config.operation_, ": output with shape ",
                 output.sizes(), " doesn't match the broadcast shape ", sizes);
      }
      resize_strided(output, sizes, {dense, ndim});
      if (config.set_check_mem_overlap_) {
        for (int i = outputs_; i < operands; ++i) {
          if (overlap(output, tensors_[i]) != Overlap::None) fail_overlap(config.operation_);
        }
      }
      continue;
    }
    const bool declared = config.output_dtype_ != ScalarType::Undefined;
    const ScalarType dtype = declared ? config.output_dtype_ : common_dtype_;
    RL_CHECK(dtype != ScalarType::Undefined, config.operation_, ": the output's dtype is unknown");
    output = row_major && !is_meta_
                 ? allocate(sizes, dtype)
                 : allocate_strided(sizes, {dense, ndim}, dtype, is_meta_ ? kMeta : kCPU);
  }

  // A dimension merges into the one before it if every operand steps evenly across the seam.
  int64_t bytes[kMaxOperands];
  for (int k = 0; k < operands; ++k) {
    bytes[k] = tensors_[k].element_size();
    data_[k] = is_meta_ ? nullptr : tensors_[k].unchecked_bytes();
  }
  for (int step = 0; step < ndim; ++step) {
    const int64_t size = sizes[order[step]], *own = strides + order[step] * operands;
    if (size == 1) continue;
    int64_t* next = strides_ + ndim_ * operands;
    bool merges = ndim_ > 0;
    for (int k = 0; k < operands; ++k) {
      next[k] = own[k] * bytes[k];
      merges = merges && next[k] == next[k - operands] * shape_[ndim_ - 1];
    }
    if (merges) shape_[ndim_ - 1] *= size;
    else shape_[ndim_++] = size;
  }
  // Loops always see two dimensions.
  for (int d = ndim_; d < 2; ++d) {
    shape_[d] = 1;
    for (int k = 0; k < operands; ++k) strides_[d * operands + k] = d == 0 ? bytes[k] : 0;
  }
}

void TensorIterator::walk(Loop2d loop, int64_t grain) const {
  if (numel_ == 0 || is_meta_) return;
  if (ndim_ <= 2 && numel_ / 2 < grain) {
    char* data[kMaxOperands];
    std::memcpy(data, data_, sizeof data);
    return loop(data, strides_, shape_[0], shape_[1]);
  }
  const auto walk_part = [&](int64_t begin, int64_t end) { walk_range(loop, begin, end); };
  if (ndim_ == 1) return parallel_pass(numel_, grain, walk_part);
  // A piece is whole bands of rows, since an operand that is transposed is read a band at a time.
  constexpr int64_t kBandRows = 16;
  if (grain < numel_ && numel_ / shape_[0] >= 4 * kBandRows * get_num_threads()) {
    const int64_t band = kBandRows * shape_[0], piece = (grain + band - 1) / band * band;
    return parallel_pass(numel_, piece, walk_part);
  }
  parallel_for(0, numel_, grain, walk_part);
}

void TensorIterator::walk_range(Loop2d loop, int64_t begin, int64_t end) const {
  const int operands = ntensors(), ndim = ndim_ < 2 ? 2 : ndim_;
  int64_t position[kMaxDims];
  for (int64_t d = 0, rest = begin; d < ndim; rest /= shape_[d++]) position[d] = rest % shape_[d];
  for (int64_t left = end - begin; left > 0;) {
    // Threads share data_, so each call gets pointers of its own to advance.
    char* data[kMaxOperands];
    for (int k = 0; k < operands; ++k) {
      data[k] = data_[k];
      for (int d = 0; d < ndim; ++d) data[k] += position[d] * strides_[d * operands + k];
    }
    int64_t columns = shape_[0] - position[0], rows = 1;
    if (columns >= left) {
      columns = left;
    } else if (position[0] == 0) {
      rows = shape_[1] - position[1];
      if (rows * columns > left) rows = left / columns;
    }
    loop(data, strides_, columns, rows);
    left -= columns * rows;
    position[0] = 0;
    position[1] += rows;
    for (int d = 1; d + 1 < ndim && position[d] == shape_[d]; ++d) {
      position[d] = 0;
      ++position[d + 1];
    }
  }
}

}  // namespace rushlight
