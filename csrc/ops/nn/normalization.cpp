#include "generated/ops/normalization.h"

#include "autograd/record.h"
#include "core/dispatch.h"
#include "core/geometry.h"
#include "generated/ops/arithmetic.h"
#include "generated/ops/copies.h"
#include "generated/ops/elementary.h"
#include "generated/ops/sums.h"
#include "generated/ops/views.h"
#include "ops/nn/channels_last.h"
#include "ops/nn/standardize.h"
#include "ops/reductions/reduction.h"
#include "ops/shaping/copy_elements.h"

namespace rushlight {
namespace {

enum Slot { kInput, kWeight, kBias, kStatistics = kBias };

Tensor packed_if_defined(const Tensor& tensor, ScalarType dtype) {
  return tensor.defined() ? packed(tensor, dtype) : tensor;
}

// The input or a gradient, in the plan's layout and of `dtype`.
Tensor arranged(const Standardization& plan, const Tensor& tensor, ScalarType dtype) {
  if (RL_LIKELY(!plan.is_interleaved)) return packed(tensor, dtype);
  const MemoryFormat format =
      tensor.dim() == 4 ? MemoryFormat::ChannelsLast : MemoryFormat::ChannelsLast3d;
  if (tensor.dtype() == dtype && tensor.is_contiguous(format)) return tensor;
  const Tensor copy = allocate(tensor.sizes(), dtype, tensor.device(), format);
  copy_elements(copy, tensor);
  return copy;
}

// The backward pass out of differentiable operations.
void composed_backward(const Standardization& plan, Backward& backward) {
  const Dims shape{plan.batch, plan.groups, plan.channels, plan.plane};
  const Dims by_channel{plan.groups, plan.channels, 1};
  const Dims dims = plan.spans_batch ? Dims{0, 2, 3} : Dims{2, 3};
  const auto average = [&](const Tensor& x) { return mean(x, IntArrayRef(dims), true); };
  const Tensor statistics = backward.saved(kStatistics), weight = backward.saved(kWeight);
  const Tensor grad = to(reshape(backward.grad(), shape), statistics.dtype());
  const Dims by_set{plan.spans_batch ? 1 : plan.batch, plan.groups, 1, 1};
  Tensor inverse = reshape(select(statistics, 1, 1), by_set);
  Tensor x = to(reshape(backward.saved(kInput), shape), statistics.dtype());
  x = mul(plan.centers ? sub(x, reshape(select(statistics, 1, 0), by_set)) : x, inverse);
  if (!plan.is_fixed) {
    // The saved statistics are constants. Standardising again, now that no square can leave the
    // range, changes nothing but lets the gradient flow through them.
    if (plan.centers) x = sub(x, average(x));
    const Tensor again = rsqrt(add(average(mul(x, x)), mul(mul(inverse, plan.epsilon), inverse)));
    x = mul(x, again);
    inverse = mul(inverse, again);
  }
  if (backward.needs(kInput)) {
    const Tensor scaled = weight.defined() ? mul(grad, reshape(weight, by_channel)) : grad;
    Tensor slope = plan.is_fixed ? scaled : sub(scaled, mul(x, average(mul(scaled, x))));
    if (plan.centers && !plan.is_fixed) slope = sub(slope, average(scaled));
    backward.set(kInput, reshape(mul(slope, inverse), backward.input(kInput).sizes));
  }
  for (const Slot slot : {kWeight, kBias}) {
    if (!backward.needs(slot)) continue;
    const Tensor total = sum_to_size(slot == kWeight ? mul(grad, x) : grad, by_channel);
    backward.set(slot, reshape(total, backward.input(slot).sizes));
  }
}

void fused_backward(const Standardization& plan, Backward& backward) {
  const Tensor statistics = backward.saved(kStatistics);
  const ScalarType wide = statistics.dtype();
  const Tensor input = arranged(plan, backward.saved(kInput), wide);
  const Tensor weight = packed_if_defined(backward.saved(kWeight), wide);
  const auto wanted = [&](Slot slot) {
    if (!backward.needs(slot)) return Tensor();
    return slot == kInput && plan.is_interleaved
               ? allocate_like(input, wide, input.device())
               : allocate(backward.input(slot).sizes, wide, input.device());
  };
  StandardizationGradients results{wanted(kInput), wanted(kWeight), wanted(kBias)};
  if (input.numel() > 0 && !input.is_meta()) {
    standardize_backward(plan, arranged(plan, backward.grad(), wide), input, weight, statistics,
                         results);
  } else {
    if (results.weight.defined()) zero_elements(results.weight);
    if (results.bias.defined()) zero_elements(results.bias);
  }
  backward.set(kInput, std::move(results.input));
  backward.set(kWeight, std::move(results.weight));
  backward.set(kBias, std::move(results.bias));
}

Tensor normalize(const char* node_name, const Standardization& plan, const Tensor& input,
                 const Tensor& weight, const Tensor& bias, const Tensor& statistics,
                 const Tensor& variances = {}) {
  const auto compute = [&] {
    if (input.numel() == 0) return allocate(input.sizes(), input.dtype(), input.device());
    const ScalarType wide = statistics.dtype();
    Tensor result = standardize(plan, arranged(plan, input, wide), packed_if_defined(weight, wide),
                                packed_if_defined(bias, wide), statistics, variances);
    if (plan.is_interleaved) return arranged(plan, result, input.dtype());
    if (RL_LIKELY(input.is_contiguous()) || plan.is_by_rows()) return packed(result, input.dtype());
    return contiguous(packed(result, input.dtype()), suggest_memory_format(input));
  };
  if (!should_record(input, weight, bias)) return compute();
  Recording node(node_name, input, weight, bias);
  node.save(kInput, input);
  node.save(kWeight, weight);
  Tensor result = compute();
  node.save(kStatistics, statistics);
  node.set_backward([plan](Backward& backward) {
    const bool is_composed = backward.creates_graph() && backward.grad().numel() > 0;
    is_composed ? composed_backward(plan, backward) : fused_backward(plan, backward);
  });
  node.attach(result);
  return result;
}

Tensor allocate_statistics(const Standardization& plan, const Tensor& input, const char* name) {
  const ScalarType wide = widen_half(input.dtype());
  if (wide != kFloat && wide != kDouble) fail_unsupported_dtype(name, input.dtype());
  return allocate({input.numel() > 0 || plan.is_fixed ? plan.sets() : 0, 2}, wide, input.device());
}

// Half-precision inputs may have float32 parameters.
void check_dtype(const Tensor& parameter, const Tensor& input, const char* name) {
  RL_CHECK(!parameter.defined() || parameter.dtype() == input.dtype() ||
               parameter.dtype() == widen_half(input.dtype()),
           name, ": expected parameters of the input's dtype ", input.dtype(), ", but got ",
           parameter.dtype());
}

Standardization plan_rows(const Tensor& input, IntArrayRef shape, const Tensor& weight,
                          const Tensor& bias, double epsilon, const char* name) {
  const int64_t leading = input.dim() - shape.size();
  RL_CHECK(!shape.empty() && leading >= 0 && input.sizes().slice(leading) == shape, name,
           ": normalized_shape ", shape, " must be one or more of the last sizes of the input, ",
           input.sizes());
  for (const Tensor* parameter : {&weight, &bias}) {
    RL_CHECK(!parameter->defined() || parameter->sizes() == shape, name,
             ": weight and bias must have the normalized_shape ", shape, ", but got ",
             parameter->sizes());
  }
  return {product(input.sizes().slice(0, leading)), 1, product(shape), 1, epsilon};
}

Standardization plan_channels(const Tensor& input, int64_t groups, double epsilon,
                              std::initializer_list<const Tensor*> parameters, const char* name) {
  const int64_t channels = input.size(1);
  for (const Tensor* parameter : parameters) {
    RL_CHECK(!parameter->defined() || parameter->numel() == channels, name,
             ": each parameter and running statistic needs an element for each of ", channels,
             " channels, but one has shape ", parameter->sizes());
    check_dtype(*parameter, input, name);
  }
  Standardization plan{input.size(0), groups, groups ? channels / groups : 1,
                       product(input.sizes().slice(2)), epsilon};
  plan.is_interleaved = has_packed_channels_last(input);
  return plan;
}

// Moves `running` towards `scale` times the mean, over samples, of every `step`-th of `values`.
template <class T>
void update_running(const Tensor& running, const T* values, int64_t step, int64_t sets,
                    double scale, double momentum, const char* name) {
  check_writable(running, name);
  const Tensor updated = packed(running, kScalarTypeOf<T>);
  T* estimates = updated.data_ptr<T>();
  const int64_t channels = running.numel();
  for (int64_t channel = 0; channel < channels; ++channel) {
    double total = 0;
    for (int64_t set = channel; set < sets; set += channels) total += values[set * step];
    const double observed = total * scale / static_cast<double>(sets / channels);
    estimates[channel] = static_cast<T>(momentum * observed + (1 - momentum) * estimates[channel]);
  }
  if (!updated.is_same(running)) copy_elements(running, updated);
}

Tensor normalize_channels(const Tensor& input, const Tensor& weight, const Tensor& bias,
                          const Tensor& running_mean, const Tensor& running_var, bool measures,
                          bool spans_batch, double momentum, double epsilon, const char* name) {
  RL_CHECK(measures || (running_mean.defined() && running_var.defined()), name,
           ": running_mean and running_var are needed when the input's statistics are not used");
  RL_CHECK_VALUE(running_mean.defined() == running_var.defined(), name,
                 ": running_mean and running_var must both be given, or neither");
  RL_CHECK(!should_record(running_mean, running_var), name,
           " is not differentiable with respect to running_mean and running_var");
  Standardization plan = plan_channels(input, input.size(1), epsilon,
                                       {&weight, &bias, &running_mean, &running_var}, name);
  plan.spans_batch = spans_batch || !measures;
  plan.is_fixed = !measures;
  const Tensor statistics = allocate_statistics(plan, input, name);
  const bool tracks = measures && running_mean.defined() && input.numel() > 0;
  RL_CHECK_VALUE(!tracks || !plan.is_by_rows(), name, ": one value for each channel, as in shape ",
                 input.sizes(), ", has no variance to track");
  if (RL_UNLIKELY(input.is_meta()))
    return normalize("NativeBatchNormBackward0", plan, input, weight, bias, statistics);
  const Tensor variances = tracks ? allocate(plan.sets(), statistics.dtype()) : Tensor();
  return dispatch<kFloatTypes>(statistics.dtype(), name, [&]<class T>() {
    T* pairs = statistics.data_ptr<T>();
    if (plan.is_fixed) {
      const Tensor means = packed(running_mean, statistics.dtype());
      const Tensor spreads = packed(running_var, statistics.dtype());
      for (int64_t set = 0; set < plan.sets(); ++set) {
        pairs[2 * set] = means.data_ptr<T>()[set];
        pairs[2 * set + 1] =
            static_cast<T>(1 / __builtin_sqrt(spreads.data_ptr<T>()[set] + epsilon));
      }
    }
    Tensor result =
        normalize("NativeBatchNormBackward0", plan, input, weight, bias, statistics, variances);
    if (tracks) {
      const double size = static_cast<double>(plan.set_size());
      update_running(running_mean, pairs, 2, plan.sets(), 1, momentum, name);
      update_running(running_var, variances.data_ptr<T>(), 1, plan.sets(), size / (size - 1),
                     momentum, name);
    }
    return result;
  });
}

}  // namespace

Tensor layer_norm(const Tensor& input, IntArrayRef normalized_shape, const Tensor& weight,
                  const Tensor& bias, double eps, bool /*cudnn_enable*/) {
  const Standardization plan = plan_rows(input, normalized_shape, weight, bias, eps, "layer_norm");
  const Tensor statistics = allocate_statistics(plan, input, "layer_norm");
  check_dtype(weight, input, "layer_norm");
  check_dtype(bias, input, "layer_norm");
  return normalize("NativeLayerNormBackward0", plan, input, weight, bias, statistics);
}

Tensor rms_norm(const Tensor& input, IntArrayRef normalized_shape, const Tensor& weight,
                std::optional<double> eps) {
  const double epsilon = eps.value_or(to_real(input.dtype()) == kDouble ? 0x1p-52 : 0x1p-23);
  Standardization plan = plan_rows(input, normalized_shape, weight, {}, epsilon, "rms_norm");
  if (input.is_complex()) {
    Dims dims;
    for (int64_t d = 1; d <= normalized_shape.size(); ++d) dims.push_back(-d);
    const Tensor scaled =
        mul(input, rsqrt(add(mean(mul(input, input), IntArrayRef(dims), true), epsilon)));
    return weight.defined() ? to(mul(scaled, weight), input.dtype()) : scaled;
  }
  plan.centers = false;
  return normalize("FusedRmsNormBackward0", plan, input, weight, {},
                   allocate_statistics(plan, input, "rms_norm"));
}

Tensor group_norm(const Tensor& input, int64_t num_groups, const Tensor& weight, const Tensor& bias,
                  double eps, bool /*cudnn_enabled*/) {
  RL_CHECK(input.dim() >= 2 && num_groups > 0 && input.size(1) % num_groups == 0,
           "group_norm: expected channels that divide into ", num_groups,
           " groups as the second dimension, but got shape ", input.sizes());
  const Standardization plan =
      plan_channels(input, num_groups, eps, {&weight, &bias}, "group_norm");
  return normalize("NativeGroupNormBackward0", plan, input, weight, bias,
                   allocate_statistics(plan, input, "group_norm"));
}

Tensor batch_norm(const Tensor& input, const Tensor& weight, const Tensor& bias,
                  const Tensor& running_mean, const Tensor& running_var, bool training,
                  double momentum, double eps, bool /*cudnn_enabled*/) {
  // An empty vector is a batch of no samples.
  if (input.dim() == 1 && input.numel() == 0) {
    const Tensor& sized = running_mean.defined() ? running_mean : weight.defined() ? weight : bias;
    return flatten(batch_norm(view(input, {0, sized.defined() ? sized.numel() : 0}), weight, bias,
                              running_mean, running_var, training, momentum, eps, false));
  }
  return normalize_channels(input, weight, bias, running_mean, running_var, training, true,
                            momentum, eps, "batch_norm");
}

Tensor instance_norm(const Tensor& input, const Tensor& weight, const Tensor& bias,
                     const Tensor& running_mean, const Tensor& running_var, bool use_input_stats,
                     double momentum, double eps, bool /*cudnn_enabled*/) {
  return normalize_channels(input, weight, bias, running_mean, running_var, use_input_stats, false,
                            momentum, eps, "instance_norm");
}

}  // namespace rushlight
