// Code as it is written for libtorch.
#pragma once

#include "check.h"

TEST(operations_are_functions_methods_and_operators) {
  const torch::Tensor t = torch::ones({2, 3}, torch::TensorOptions().dtype(torch::kFloat64));
  EXPECT(t.add(torch::Scalar(3), torch::Scalar(2))[0][0].item<double>() == 7);
  EXPECT(at::sum(2 * t - t / 4).item<double>() == 10.5 &&
         torch::sum(t.view({3, 2}), 0).size(0) == 2);
  EXPECT(t.sum({0, 1}).item<int>() == 6 && t.to(torch::kInt32).scalar_type() == torch::kInt32);
  EXPECT(raises([&] { t.data_ptr<float>(); }) && raises([&] { t.accessor<double, 1>(); }));
}

TEST(operations_called_from_cpp_are_recorded) {
  const torch::Tensor x = torch::full({2}, 3.0, torch::requires_grad());
  (x * x).sum().backward();
  EXPECT(x.grad()[1].item<float>() == 6);
}

TEST(dispatch_names_the_element_type) {
  const auto bytes = [](torch::ScalarType dtype) {
    return AT_DISPATCH_FLOATING_TYPES(dtype, "bytes", [&] { return sizeof(scalar_t); });
  };
  EXPECT(bytes(torch::kFloat32) == 4 && bytes(torch::kFloat64) == 8);
  EXPECT(raises([&] { bytes(torch::kInt64); }));
}

TEST(a_meta_tensor_gives_a_meta_result) {
  using torch::Tensor;
  const Tensor m = torch::empty({3, 3}, torch::kMeta), image = m.view({1, 1, 3, 3});
  const Tensor index = torch::zeros({3}, torch::kInt64);
  EXPECT(torch::mm(m, m).is_meta());
  EXPECT(torch::bmm(image[0], image[0]).is_meta());
  EXPECT(torch::linear(m, m, m[0]).is_meta());
  EXPECT(torch::conv2d(image, image).is_meta());
  EXPECT(torch::linalg_solve(m, m).is_meta());
  EXPECT(torch::sum(m).is_meta());
  EXPECT(torch::cumsum(m, 0).is_meta());
  EXPECT(torch::softmax(m, 1).is_meta());
  EXPECT(torch::layer_norm(m, {3}).is_meta());
  EXPECT(torch::cat({m, m}).is_meta());
  EXPECT(torch::index_select(m, 0, index).is_meta());
  EXPECT(torch::argmax(m).is_meta());
  EXPECT(std::get<0>(torch::sort(m)).is_meta());
  EXPECT(m.normal_().is_meta());
  EXPECT(raises([&] { m.data_ptr(); }));
}
