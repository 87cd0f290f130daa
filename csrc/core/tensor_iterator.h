// Broadcasts operands, orders and merges their dimensions, and walks them in two-dimensional
// blocks.
#pragma once

#include "core/parallel.h"
#include "core/tensor.h"

namespace rushlight {

class TensorIterator;

inline constexpr int kMaxOperands = 8;

// Outputs come first. An undefined output is allocated, laid out like the inputs.
class TensorIteratorConfig {
 public:
  // `operation` names the caller in errors.
  explicit TensorIteratorConfig(const char* operation = "TensorIterator") : operation_(operation) {}

  TensorIteratorConfig& add_output(const Tensor& output);
  TensorIteratorConfig& add_input(const Tensor& input);
  TensorIteratorConfig& add_const_input(const Tensor& input) { return add_input(input); }

#define RL_SETTING(name)                   \
  TensorIteratorConfig& name(bool value) { \
    name##_ = value;                       \
    return *this;                          \
  }
  RL_SETTING(check_all_same_dtype)
  // Refuses outputs that overlap themselves or part of an input. On by default.
  RL_SETTING(set_check_mem_overlap)
  // Whether an output of the wrong shape is resized, as for `out=`, or refused. On by default.
  RL_SETTING(resize_outputs)
  // Outputs are broadcast like inputs, and so are revisited. Walk these with serial_for_each.
  RL_SETTING(is_reduction)
  // These two set common_dtype(); cpu_kernel casts each element to what its functor takes.
  RL_SETTING(promote_inputs_to_common_dtype)
  RL_SETTING(promote_integer_inputs_to_float)
#undef RL_SETTING

  // The dtype of the outputs that are allocated, if not the common one.
  TensorIteratorConfig& declare_static_dtype(ScalarType dtype) {
    output_dtype_ = dtype;
    return *this;
  }

  // The tensors are moved into the iterator, so a configuration builds once.
  TensorIterator build();

 private:
  friend class TensorIterator;

  const char* operation_;
  SmallVector<Tensor, kMaxOperands> tensors_;
  int outputs_ = 0;
  ScalarType output_dtype_ = ScalarType::Undefined;
  bool check_all_same_dtype_ = true, set_check_mem_overlap_ = true, resize_outputs_ = true;
  bool is_reduction_ = false;
  bool promote_inputs_to_common_dtype_ = false, promote_integer_inputs_to_float_ = false;
};

class TensorIterator {
 public:
  // `data` has a pointer for each operand, which the loop may advance. `strides` has their steps
  // in bytes along a row, and then from one row to the next.
  using Loop2d =
      function_ref<void(char** data, const int64_t* strides, int64_t columns, int64_t rows)>;

  explicit TensorIterator(TensorIteratorConfig& config);
  TensorIterator(const TensorIterator&) = delete;

  int ntensors() const { return static_cast<int>(tensors_.size()); }
  int noutputs() const { return outputs_; }
  int ninputs() const { return ntensors() - outputs_; }
  int64_t numel() const { return numel_; }
  // After merging, fastest dimension first.
  IntArrayRef shape() const { return {shape_, ndim_}; }
  const Tensor& tensor(int index) const { return tensors_[index]; }
  const Tensor& output(int index = 0) const { return tensors_[index]; }
  const Tensor& input(int index = 0) const { return tensors_[outputs_ + index]; }
  ScalarType dtype(int index = 0) const { return tensors_[index].dtype(); }
  ScalarType common_dtype() const { return common_dtype_; }

  // `loop` is a Loop2d, or takes (data, strides, count) for one row. Large loops are split over
  // threads and run without the GIL. Meta tensors are not walked.
  template <class Loop>
  void for_each(const Loop& loop, int64_t grain = kGrainSize) const {
    if constexpr (std::is_invocable_v<Loop, char**, const int64_t*, int64_t>) {
      walk(over_rows(loop), grain);
    } else {
      walk(loop, grain);
    }
  }
  // The same on this thread, in order of memory.
  template <class Loop>
  void serial_for_each(const Loop& loop) const {
    for_each(loop, INT64_MAX);
  }

 private:
  // Wrapping happens before the type is erased, so a short row pays no indirect call.
  template <class Loop>
  auto over_rows(const Loop& loop) const {
    return [&loop, operands = ntensors()](char** data, const int64_t* strides, int64_t columns,
                                          int64_t rows) {
      // With a fixed count, the compiler drops the operands that an inlined loop does not use.
      uintptr_t first[kMaxOperands] = {}, step[kMaxOperands] = {};
      for (int k = 0; k < operands; ++k) {
        first[k] = reinterpret_cast<uintptr_t>(data[k]);
        step[k] = strides[operands + k];
      }
      for (int64_t row = 0; row < rows; ++row) {
        char* row_data[kMaxOperands];
#pragma GCC unroll 8
        for (int k = 0; k < kMaxOperands; ++k)
          row_data[k] = reinterpret_cast<char*>(first[k] + row * step[k]);
        loop(row_data, strides, columns);
      }
    };
  }

  void choose_dtype(const TensorIteratorConfig& config);
  Dims broadcast_shape(const TensorIteratorConfig& config) const;
  void check_overlap(const char* operation);
  void lay_out(const TensorIteratorConfig& config, IntArrayRef sizes);
  void walk(Loop2d loop, int64_t grain) const;
  void walk_range(Loop2d loop, int64_t begin, int64_t end) const;

  SmallVector<Tensor, kMaxOperands> tensors_;
  int outputs_;
  int ndim_ = 0;
  int64_t numel_ = 0;
  bool is_meta_ = false;
  ScalarType common_dtype_ = ScalarType::Undefined;
  char* data_[kMaxOperands];
  int64_t shape_[kMaxDims];
  int64_t strides_[kMaxDims * kMaxOperands];  // in bytes: a value for each operand, by dimension
};

inline TensorIterator TensorIteratorConfig::build() { return TensorIterator(*this); }

}  // namespace rushlight
