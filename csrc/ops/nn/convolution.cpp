// Convolutions: their checks, their derivatives, and the general way to compute them.
//
// A convolution ties three tensors together: the images, the weight and the responses. Finding
// any one from the other two is the derivative of finding another, so three loops serve the
// ordinary and the transposed form, and their derivatives of every order.
#include <algorithm>

#include "generated/ops/convolution.h"

#include "autograd/record.h"
#include "core/dispatch.h"
#include "core/empty.h"
#include "core/geometry.h"
#include "core/grad_mode.h"
#include "core/parallel.h"
#include "generated/ops/arithmetic.h"
#include "generated/ops/copies.h"
#include "generated/ops/sums.h"
#include "generated/ops/views.h"
#include "kernels/counts.h"
#include "ops/elements.h"
#include "ops/linalg/gemm.h"
#include "ops/linalg/matrices.h"
#include "ops/nn/convolution_forms.h"
#include "ops/nn/patches.h"
#include "ops/scratch.h"
#include "ops/shaping/copy_elements.h"

namespace rushlight {
namespace {

// Products of the weight with strips of the matrix of patches, for any dtype and geometry. Memory
// is contiguous, and a block is one group of one sample.
template <class T>
class Loops {
 public:
  Loops(const Convolution& convolution, T* images, T* weight, T* responses)
      : patches_(convolution.patches),
        samples_(convolution.samples),
        groups_(convolution.groups),
        channels_(convolution.channels),
        filters_(convolution.filters),
        depth_(channels_ * patches_.taps()),
        positions_(patches_.positions()),
        width_(smaller(positions_, kStrip)),
        images_(images),
        weight_(weight),
        responses_(responses) {}

  void find_responses(const T* bias) const {
    const int64_t strips = pieces_of(positions_, width_);
    parallel_for(0, samples_ * groups_ * strips, grain(width_), [&](int64_t first, int64_t last) {
      Strip strip(depth_ * width_);
      for (int64_t task = first; task < last; ++task) {
        const int64_t block = task / strips, start = task % strips * width_,
                      count = width_at(start);
        gemm<T>({filters_, count, depth_, weight(weight_, block), gathered(strip, block, start),
                 responses(block, start)});
        add_bias(bias, block, start, count);
      }
    });
  }

  void find_images(const T* bias) const {
    parallel_for(0, samples_ * groups_, grain(positions_), [&](int64_t first, int64_t last) {
      Strip strip(depth_ * width_);
      const Matrix<T> matrix = {strip.data(), width_};
      const int64_t pixels = patches_.pixels();
      for (int64_t block = first; block < last; ++block) {
        std::memset(static_cast<void*>(image(block)), 0, channels_ * pixels * sizeof(T));
        for (int64_t start = 0; start < positions_; start += width_) {
          const int64_t count = width_at(start);
          gemm<T>({depth_, count, filters_, weight(weight_, block).transposed(),
                   responses(block, start), matrix});
          scatter_patches<T>(patches_, image(block), channels_, start, count, matrix);
        }
        for (int64_t i = 0; bias && i < channels_; ++i) {
          add_to_each(image(block) + i * pixels, pixels, bias[block % groups_ * channels_ + i]);
        }
      }
    });
  }

  // Shares of the batch are summed apart. Their number does not depend on that of the threads.
  void find_weight() const {
    const int64_t size = groups_ * filters_ * depth_;
    const int64_t worthwhile = samples_ / std::max<int64_t>(grain(positions_), 1);
    const int64_t shares = worthwhile < 2 || groups_ >= 8 ? 1 : smaller(worthwhile, 8);
    Strip others((shares - 1) * size);
    const auto share_at = [&](int64_t i) {
      return i == 0 ? weight_ : others.data() + (i - 1) * size;
    };
    const int64_t task_grain = shares > 1 ? 1 : grain(positions_ * samples_);
    parallel_for(0, shares * groups_, task_grain, [&](int64_t first, int64_t last) {
      Strip strip(depth_ * width_);
      for (int64_t task = first; task < last; ++task) {
        const int64_t share = task / groups_, group = task % groups_;
        const Matrix<T> total = weight(share_at(share), group);
        std::memset(static_cast<void*>(total.data), 0, filters_ * depth_ * sizeof(T));
        for (int64_t sample = share; sample < samples_; sample += shares) {
          const int64_t block = sample * groups_ + group;
          for (int64_t start = 0; start < positions_; start += width_) {
            gemm<T>({filters_, depth_, width_at(start), responses(block, start),
                     gathered(strip, block, start).transposed(), total, total});
          }
        }
      }
    });
    for (int64_t share = 1; share < shares; ++share) {
      const T* part = share_at(share);
      for (int64_t i = 0; i < size; ++i) weight_[i] += part[i];
    }
  }

 private:
  // Positions at a time: few enough that gemm reads the strip in place, and from cache.
  static constexpr int64_t kStrip = 112;

  using Strip = Scratch<T, 1024>;

  void add_bias(const T* bias, int64_t block, int64_t start, int64_t count) const {
    for (int64_t i = 0; bias && i < filters_; ++i) {
      add_to_each(&responses(block, start)(i, 0), count, bias[block % groups_ * filters_ + i]);
    }
  }

  int64_t grain(int64_t positions) const {
    return grain_for((filters_ + 16) * depth_ * positions / 16);
  }
  int64_t width_at(int64_t start) const { return smaller(positions_ - start, width_); }
  T* image(int64_t block) const { return images_ + block * channels_ * patches_.pixels(); }
  Matrix<T> weight(T* all, int64_t block) const {
    return {all + block % groups_ * filters_ * depth_, depth_};
  }
  Matrix<T> responses(int64_t block, int64_t start) const {
    return {responses_ + block * filters_ * positions_ + start, positions_};
  }
  Matrix<T> gathered(Strip& strip, int64_t block, int64_t start) const {
    if (patches_.is_pointwise()) return {image(block) + start, positions_};
    const Matrix<T> matrix = {strip.data(), width_};
    gather_patches<T>(patches_, image(block), channels_, start, width_at(start), matrix);
    return matrix;
  }

  const Patches& patches_;
  const int64_t samples_, groups_, channels_, filters_, depth_, positions_, width_;
  T *const images_, *const weight_, *const responses_;
};

constexpr Role first_besides(Role role) { return role == kImages ? kWeight : kImages; }
constexpr Role second_besides(Role role) { return role == kResponses ? kWeight : kResponses; }

void compute_by_strips(const Convolution& convolution, Role wanted, const Tensor (&given)[3],
                       const Tensor& bias) {
  const Tensor all[] = {contiguous(given[0]), contiguous(given[1]), contiguous(given[2])};
  constexpr TypeSet kTypes = kFloatTypes | kComplexTypes | type_set(kLong);
  dispatch<kTypes>(all[wanted].dtype(), convolution.name, [&]<class T>() {
    if (all[wanted].is_meta()) return;
    const Loops<T> loops(convolution, elements_of<T>(all[kImages]), elements_of<T>(all[kWeight]),
                         elements_of<T>(all[kResponses]));
    const T* offsets = bias.defined() ? elements_of<T>(bias) : nullptr;
    if (wanted == kResponses) loops.find_responses(offsets);
    else if (wanted == kImages) loops.find_images(offsets);
    else loops.find_weight();
  });
}

void compute_quickly(Convolution convolution, Role wanted, const Tensor (&all)[3],
                     MemoryFormat format, const Tensor& bias) {
  const NoGradGuard no_grad;
  const Tensor &images = all[kImages], &responses = all[kResponses];
  const Tensor weight = trim_taps(convolution, all[kWeight]);
  if (wanted == kResponses)
    return find_responses(convolution, responses, format, images, weight, bias);
  if (wanted == kImages) return find_images(convolution, images, format, weight, responses, bias);
  if (weight.numel() == all[kWeight].numel())
    return find_weight(convolution, weight, images, responses);
  const Tensor used = allocate(weight.sizes(), weight.dtype());
  find_weight(convolution, used, images, responses);
  zero_elements(all[kWeight]);
  copy_elements(weight, used);
}

// `first` and `second` play the other two roles, in order. Unknown to autograd.
Tensor compute(const Convolution& convolution, Role wanted, const Tensor& first,
               const Tensor& second, const Tensor& bias) {
  const ScalarType dtype = first.dtype();
  if (type_set(dtype) & (kHalfTypes | kIntegerTypes) && dtype != kLong) {
    const ScalarType wide = is_integral(dtype) ? kLong : kFloat;
    return to(compute(convolution, wanted, to(first, wide), to(second, wide),
                      bias.defined() ? to(bias, wide) : bias),
              dtype);
  }
  Tensor all[3];
  all[first_besides(wanted)] = first;
  all[second_besides(wanted)] = second;
  const bool is_fast = (dtype == kFloat || dtype == kDouble) && first.numel() > 0 &&
                       second.numel() > 0 && has_fast_form(convolution, wanted);
  // Either operand makes the result channels-last.
  MemoryFormat format = wanted == kWeight ? MemoryFormat::Contiguous : format_of(first);
  if (format == MemoryFormat::Contiguous && wanted != kWeight) format = format_of(second);
  const Tensor& result = all[wanted] =
      allocate(convolution.shape_of(wanted), dtype, first.is_meta() ? kMeta : second.device(),
               is_fast ? format : MemoryFormat::Contiguous);
  const Tensor addends = bias.defined() ? contiguous(bias) : bias;
  if (result.numel() == 0 || convolution.patches.positions() == 0) {
    zero_elements(result);
  } else if (!is_fast) {
    compute_by_strips(convolution, wanted, all, addends);
  } else if (!result.is_meta()) {
    compute_quickly(convolution, wanted, all, format, addends);
  }
  return contiguous(result, format);
}

Tensor find(const Convolution& convolution, Role wanted, const Tensor& first, const Tensor& second,
            const Tensor& bias = Tensor()) {
  if (!should_record(first, second, bias)) return compute(convolution, wanted, first, second, bias);
  Recording node("ConvolutionBackward0", first, second, bias);
  if (node.needs(1)) node.save(0, first);
  if (node.needs(0)) node.save(1, second);
  Tensor result = compute(convolution, wanted, first, second, bias);
  node.set_backward([convolution, wanted](Backward& backward) {
    const Role roles[] = {first_besides(wanted), second_besides(wanted)};
    const Tensor& grad = backward.grad();
    for (int i = 0; i < 2; ++i) {
      if (!backward.needs(i)) continue;
      const Tensor other = conj_physical(backward.saved(1 - i));
      backward.set(i, wanted < roles[1 - i] ? find(convolution, roles[i], grad, other)
                                            : find(convolution, roles[i], other, grad));
    }
    if (!backward.needs(2)) return;
    Dims dims = {0};
    for (int64_t d = 2; d < grad.dim(); ++d) dims.push_back(d);
    backward.set(2, sum(grad, IntArrayRef(dims)));
  });
  node.attach(result);
  return result;
}

struct Settings {
  const char* name;
  int64_t rank;
  IntArrayRef stride, padding, dilation;
  int64_t groups;
  bool is_transposed = false;
  IntArrayRef output_padding = {};
  bool keeps_size = false;
};

void check_operands(const Tensor& input, const Tensor& weight, const Tensor& bias,
                    const Settings& settings) {
  const char* name = settings.name;
  const int64_t groups = settings.groups;
  if (RL_UNLIKELY(weight.is_meta() && !input.is_meta())) fail_mixed_devices(name);
  RL_CHECK(input.dim() == settings.rank + 2 && weight.dim() == input.dim(), name, ": expected a ",
           settings.rank + 2, "D weight, and an input with as many dimensions or one fewer",
           ", but got shapes ", weight.sizes(), " and ", input.sizes());
  RL_CHECK(groups > 0 && weight.size(0) >= groups && weight.size(0) % groups == 0, name,
           ": groups must be positive and divide the first dimension of the weight, but got ",
           groups, " and shape ", weight.sizes());
  const int64_t grouped = weight.size(1) * groups;
  const int64_t inputs = settings.is_transposed ? weight.size(0) : grouped;
  const int64_t outputs = settings.is_transposed ? grouped : weight.size(0);
  RL_CHECK(input.size(1) == inputs, name, ": Given groups=", groups, ", weight of size ",
           weight.sizes(), ", expected input", input.sizes(), " to have ", inputs,
           " channels, but got ", input.size(1), " channels instead");
  RL_CHECK(!bias.defined() || bias.sizes() == IntArrayRef(outputs), name,
           ": expected a bias of shape [", outputs, "], but got ", bias.sizes());
  const ScalarType bias_type = bias.defined() ? bias.dtype() : input.dtype();
  RL_CHECK(weight.dtype() == input.dtype() && bias_type == input.dtype(), name,
           ": input, weight and bias should have the same dtype, but got ", input.dtype(), ", ",
           weight.dtype(), " and ", bias_type);
  RL_CHECK(input.numel() > 0 || input.size(0) == 0 || inputs == 0, name,
           ": only the batch or the channels may be empty, but the input has shape ",
           input.sizes());
}

void fit_to_responses(Patches& patches, IntArrayRef sizes, const Settings& settings) {
  for (int64_t d = 0; d < patches.rank; ++d) {
    Patches::Axis& axis = patches.axis(d);
    const int64_t extra = setting_for_axis(settings.output_padding, d, patches.rank, 0,
                                           "output_padding", settings.name);
    RL_CHECK(extra < axis.stride || extra < axis.dilation, settings.name,
             ": output padding must be smaller than either stride or dilation, but got ",
             settings.output_padding, ", ", settings.stride, " and ", settings.dilation);
    axis.positions = sizes[d];
    axis.image = checked_numel({sizes[d], axis.stride}) - axis.stride - 2 * axis.padding +
                 axis.span() + extra;
    RL_CHECK(axis.image > 0, settings.name, ": an input of size ", sizes,
             " would give an output of size ", axis.image, " in dimension ", d);
  }
}

void fit_to_same_size(Patches& patches, IntArrayRef sizes, const Settings& settings) {
  for (int64_t d = 0; d < patches.rank; ++d) {
    Patches::Axis& axis = patches.axis(d);
    RL_CHECK(axis.stride == 1, settings.name,
             ": padding='same' is not supported for strided convolutions, but stride is ",
             settings.stride);
    axis.image = axis.positions = sizes[d];
    axis.padding = (axis.span() - 1) / 2;
  }
}

Tensor convolve(const Tensor& input, const Tensor& weight, const Tensor& bias,
                const Settings& settings) {
  if (input.dim() == settings.rank + 1) {
    return select(convolve(unsqueeze(input, 0), weight, bias, settings), 0, 0);
  }
  check_operands(input, weight, bias, settings);
  Convolution convolution = {settings.name,
                             read_patches(weight.sizes().slice(2), settings.stride,
                                          settings.padding, settings.dilation, settings.name),
                             input.size(0),
                             settings.groups,
                             weight.size(1),
                             weight.size(0) / settings.groups};
  const IntArrayRef sizes = input.sizes().slice(2);
  if (settings.is_transposed) fit_to_responses(convolution.patches, sizes, settings);
  else if (settings.keeps_size) fit_to_same_size(convolution.patches, sizes, settings);
  else fit_to_image(convolution.patches, sizes, settings.name);
  return settings.is_transposed ? find(convolution, kImages, weight, input, bias)
                                : find(convolution, kResponses, input, weight, bias);
}

bool names_same_size(std::string_view padding, const char* name) {
  RL_CHECK(padding == "same" || padding == "valid", name, ": invalid padding string '", padding,
           "', which should be 'same' or 'valid'");
  return padding == "same";
}

}  // namespace

#define RL_CONVOLUTIONS(rank)                                                                     \
  Tensor conv##rank##d(const Tensor& input, const Tensor& weight, const Tensor& bias,             \
                       IntArrayRef stride, IntArrayRef padding, IntArrayRef dilation,             \
                       int64_t groups) {                                                          \
    return convolve(input, weight, bias,                                                          \
                    {"conv" #rank "d", rank, stride, padding, dilation, groups});                 \
  }                                                                                               \
  Tensor conv##rank##d(const Tensor& input, const Tensor& weight, const Tensor& bias,             \
                       IntArrayRef stride, std::string_view padding, IntArrayRef dilation,        \
                       int64_t groups) {                                                          \
    const char* name = "conv" #rank "d";                                                          \
    const int64_t none = 0;                                                                       \
    return convolve(                                                                              \
        input, weight, bias,                                                                      \
        {name, rank, stride, none, dilation, groups, false, {}, names_same_size(padding, name)}); \
  }                                                                                               \
  Tensor conv_transpose##rank##d(                                                                 \
      const Tensor& input, const Tensor& weight, const Tensor& bias, IntArrayRef stride,          \
      IntArrayRef padding, IntArrayRef output_padding, int64_t groups, IntArrayRef dilation) {    \
    return convolve(input, weight, bias,                                                          \
                    {"conv_transpose" #rank "d", rank, stride, padding, dilation, groups, true,   \
                     output_padding});                                                            \
  }
RL_CONVOLUTIONS(1)
RL_CONVOLUTIONS(2)
RL_CONVOLUTIONS(3)
#undef RL_CONVOLUTIONS

Tensor convolution(const Tensor& input, const Tensor& weight, const Tensor& bias,
                   IntArrayRef stride, IntArrayRef padding, IntArrayRef dilation, bool transposed,
                   IntArrayRef output_padding, int64_t groups) {
  RL_CHECK(weight.dim() >= 3 && weight.dim() <= 5 && input.dim() == weight.dim(),
           "convolution: expected an input and a weight that both have 3, 4 or 5 dimensions",
           ", but got shapes ", input.sizes(), " and ", weight.sizes());
  return convolve(input, weight, bias,
                  {"convolution", weight.dim() - 2, stride, padding, dilation, groups, transposed,
                   output_padding});
}

}  // namespace rushlight
