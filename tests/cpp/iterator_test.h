#pragma once

#include "check.h"

namespace rushlight {

inline Tensor counting(IntArrayRef sizes) { return arange(product(sizes), kFloat).view(sizes); }

TEST(iterator_broadcasts_and_merges_dimensions) {
  const TensorIterator iterator = TensorIteratorConfig()
                                      .add_output({})
                                      .add_input(counting({2, 3, 4}))
                                      .add_input(counting({4}))
                                      .build();
  EXPECT(iterator.shape() == IntArrayRef({4, 6}));
  cpu_kernel(iterator, [](float a, float b) { return a * 10 + b; });
  EXPECT(iterator.output().accessor<float, 3>()[1][2][3] == 233);
}

TEST(iterator_gives_short_rows_to_one_call) {
  const Tensor rows = slice(counting({100, 2}), 0, 0, 100, 2);
  const TensorIterator iterator = TensorIteratorConfig().add_output({}).add_input(rows).build();
  int blocks = 0, lines = 0;
  iterator.for_each([&](char**, const int64_t*, int64_t columns, int64_t count) {
    blocks += columns == 2 && count == 50;
  });
  iterator.for_each([&](char**, const int64_t*, int64_t count) { lines += count == 2; });
  EXPECT(blocks == 1 && lines == 50);
}

TEST(iterator_lets_each_thread_advance_its_own_pointers) {
  const int threads = get_num_threads();
  set_num_threads(4);
  const Tensor source = slice(slice(counting({37, 101, 7}), 1, 0, 100, 3), 2, 1, 6);
  const TensorIterator iterator = TensorIteratorConfig().add_output({}).add_input(source).build();
  iterator.for_each(
      [](char** data, const int64_t* strides, int64_t count) {
        for (; count > 0; --count, data[0] += strides[0], data[1] += strides[1])
          std::memcpy(data[0], data[1], 4);
      },
      13);
  set_num_threads(threads);
  EXPECT((iterator.output() != source).sum().item<int64_t>() == 0);
}

TEST(cpu_kernel_casts_to_the_common_dtype) {
  const TensorIterator iterator = TensorIteratorConfig()
                                      .promote_inputs_to_common_dtype(true)
                                      .add_output({})
                                      .add_input(full({3}, 2))
                                      .add_input(full({3}, 0.25, kDouble))
                                      .build();
  cpu_kernel(iterator, [](double a, double b) { return a + b; });
  EXPECT(iterator.common_dtype() == kDouble && iterator.output()[2].item<double>() == 2.25);
}

TEST(cpu_kernel_vec_uses_vectors_where_rows_allow) {
  for (int64_t step : {1, 2}) {
    for (int64_t length = 2; length < 20; ++length) {
      const Tensor x = slice(counting({length * step}), 0, 0, length * step, step);
      const TensorIterator iterator =
          TensorIteratorConfig().add_output({}).add_input(x).add_input(full({}, 3.0)).build();
      bool used_vectors = false;
      cpu_kernel_vec(
          iterator, [](float a, float b) { return a * b; },
          [&](Vectorized<float> a, Vectorized<float> b) {
            used_vectors = true;
            return a * b;
          });
      EXPECT(used_vectors == (step == 1) &&
             (iterator.output() != x * 3).sum().item<int64_t>() == 0);
    }
  }
}

TEST(parallel_for_covers_its_range_once_and_passes_on_errors) {
  std::vector<int> visits(1000);
  parallel_for(0, 1000, 7, [&](int64_t begin, int64_t end) {
    parallel_for(begin, end, 1, [&](int64_t first, int64_t last) {
      while (first < last) ++visits[first++];
    });
  });
  EXPECT(visits == std::vector<int>(1000, 1));
  EXPECT(raises([] {
    parallel_for(0, 1000, 1, [](int64_t, int64_t end) { RL_CHECK(end < 1000, "last piece"); });
  }));
}

}  // namespace rushlight
