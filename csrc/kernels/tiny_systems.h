// Batches of systems of 2 to 4 equations, with one matrix in each lane of a vector.
#pragma once

#include "kernels/gemm.h"

namespace rushlight::kernels {

template <class T>
struct TinySystems {
  int64_t count, size, columns;
  Matrix<const T> matrices;
  Matrix<const T> targets;  // null for the identity
  T* solutions;             // contiguous
  T* determinants;          // or null
};

constexpr bool suits_tiny_systems(int64_t count, int64_t size) {
  return count >= 8 && size >= 2 && size <= 4;
}

// Every result is rounded as in ops/linalg/factorize.h. At a zero pivot, or a determinant near the
// ends of the range, they stop and return false.
RL_KERNEL(bool, solve_tiny_floats, (const TinySystems<float>& systems))
RL_KERNEL(bool, solve_tiny_doubles, (const TinySystems<double>& systems))

template <class T>
bool solve_tiny_systems(const TinySystems<T>& systems) {
  if constexpr (sizeof(T) == 4) return solve_tiny_floats(systems);
  else return solve_tiny_doubles(systems);
}

// Writes the Cholesky factor of each lower triangle, with zeros above. False if one has none.
RL_KERNEL(bool, factor_tiny_floats,
          (Matrix<float> factors, Matrix<const float> matrices, int64_t count, int64_t size))
RL_KERNEL(bool, factor_tiny_doubles,
          (Matrix<double> factors, Matrix<const double> matrices, int64_t count, int64_t size))

template <class T>
bool factor_tiny_matrices(Matrix<T> factors, Matrix<const T> matrices, int64_t count,
                          int64_t size) {
  if constexpr (sizeof(T) == 4) return factor_tiny_floats(factors, matrices, count, size);
  else return factor_tiny_doubles(factors, matrices, count, size);
}

}  // namespace rushlight::kernels
