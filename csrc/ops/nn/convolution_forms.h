// Which kernels compute a convolution in float32 or float64.
#pragma once

#include "core/tensor.h"
#include "kernels/patch_geometry.h"

namespace rushlight {

// A convolution ties three tensors together.
enum Role { kImages, kWeight, kResponses };

struct Convolution {
  const char* name;
  Patches patches;
  int64_t samples, groups;
  int64_t channels, filters;  // in each group

  Dims shape_of(Role role) const;
};

// Drops the outer taps that see nothing but padding, as most do in a deep network's last layers on
// small images. Returns the rest of the weight, as a view.
Tensor trim_taps(Convolution& convolution, Tensor weight);

// False where a padded copy of the images would be far larger than they are, or where strides would
// cut the work into crumbs. No tensor is empty.
bool has_fast_form(const Convolution& convolution, Role wanted);

// Each fills its first tensor, which is dense in the given format. None is known to autograd.
void find_responses(const Convolution& convolution, const Tensor& responses, MemoryFormat format,
                    const Tensor& images, const Tensor& weight, const Tensor& bias);
void find_images(const Convolution& convolution, const Tensor& images, MemoryFormat format,
                 const Tensor& weight, const Tensor& responses, const Tensor& bias);
// The weight is contiguous.
void find_weight(const Convolution& convolution, const Tensor& weight, const Tensor& images,
                 const Tensor& responses);

// The channels-last format if the tensor is laid out in it, and otherwise the contiguous one.
MemoryFormat format_of(const Tensor& tensor);

}  // namespace rushlight
