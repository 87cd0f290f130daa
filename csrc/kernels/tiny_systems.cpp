#include "kernels/tiny_systems.h"

#include "simd/rescaled.h"
#include "simd/vec.h"

namespace rushlight::kernels::RL_ISA {
namespace {

using simd::Vec;

// Lanes past `last` repeat it.
template <class T>
RL_INLINE Vec<T> gather(const T* first, int64_t step, int64_t last) {
  constexpr int kLanes = Vec<T>::size();
  typename Vec<T>::Raw lanes{};
  RL_UNROLLED for (int i = 0; i < kLanes; ++i) lanes[i] = first[(i < last ? i : last) * step];
  return lanes;
}

template <class T>
RL_INLINE void exchange_where(typename Vec<T>::Condition condition, Vec<T>& a, Vec<T>& b) {
  const Vec<T> kept = a;
  a = where(condition, b, a);
  b = where(condition, kept, b);
}

template <class T, int kSize>
struct Factors {
  Vec<T> lu[kSize][kSize];
  Vec<T> pivots[kSize];

  RL_INLINE bool eliminate() {
    RL_UNROLLED for (int k = 0; k < kSize; ++k) {
      Vec<T> largest = abs(lu[k][k]);
      pivots[k] = k;
      RL_UNROLLED for (int i = k + 1; i < kSize; ++i) {
        const auto is_larger = abs(lu[i][k]) > largest;
        pivots[k] = where(is_larger, Vec<T>(i), pivots[k]);
        largest = where(is_larger, abs(lu[i][k]), largest);
      }
      if ((largest == 0).any()) return false;
      RL_UNROLLED for (int i = k + 1; i < kSize; ++i) {
        RL_UNROLLED for (int j = 0; j < kSize; ++j)
            exchange_where(pivots[k] == i, lu[k][j], lu[i][j]);
      }
      RL_UNROLLED for (int i = k + 1; i < kSize; ++i) {
        lu[i][k] /= lu[k][k];
        RL_UNROLLED for (int j = k + 1; j < kSize; ++j) lu[i][j] -= lu[i][k] * lu[k][j];
      }
    }
    return true;
  }

  // False if a partial product is out of range.
  RL_INLINE bool store_determinants(T* results, int64_t count) const {
    Vec<T> total = 1;
    auto is_lost = total == 0;
    RL_UNROLLED for (int k = 0; k < kSize; ++k) {
      total *= where(pivots[k] == k, lu[k][k], -lu[k][k]);
      is_lost = is_lost | (abs(total) < simd::kLeastSoundSum<T>) | (abs(total) == __builtin_inff());
    }
    total.store(results, count);
    return !is_lost.any();
  }

  RL_INLINE void substitute(Vec<T> (&x)[kSize]) const {
    RL_UNROLLED for (int k = 0; k < kSize; ++k) {
      RL_UNROLLED for (int i = k + 1; i < kSize; ++i) exchange_where(pivots[k] == i, x[k], x[i]);
      RL_UNROLLED for (int j = 0; j < k; ++j) x[k] -= lu[k][j] * x[j];
    }
    RL_UNROLLED for (int k = kSize - 1; k >= 0; --k) {
      RL_UNROLLED for (int j = kSize - 1; j > k; --j) x[k] -= lu[k][j] * x[j];
      x[k] /= lu[k][k];
    }
  }
};

template <class T, int kSize>
bool solve_all(const TinySystems<T>& systems) {
  constexpr int kLanes = Vec<T>::size();
  const int64_t columns = systems.columns, area = kSize * columns;
  for (int64_t first = 0; first < systems.count; first += kLanes) {
    const int64_t lanes = systems.count - first < kLanes ? systems.count - first : kLanes;
    const Matrix<const T> a = systems.matrices.in_batch(first), b = systems.targets.in_batch(first);
    Factors<T, kSize> factors;
    for (int i = 0; i < kSize; ++i) {
      for (int j = 0; j < kSize; ++j) factors.lu[i][j] = gather(&a(i, j), a.batch_step, lanes - 1);
    }
    if (!factors.eliminate()) return false;
    if (systems.determinants && !factors.store_determinants(systems.determinants + first, lanes))
      return false;
    for (int64_t j = 0; j < columns; ++j) {
      Vec<T> x[kSize];
      for (int i = 0; i < kSize; ++i) {
        x[i] = b.data ? gather(&b(i, j), b.batch_step, lanes - 1) : Vec<T>(i == j);
      }
      factors.substitute(x);
      T* solution = systems.solutions + first * area + j;
      for (int64_t lane = 0; lane < lanes; ++lane, solution += area) {
        RL_UNROLLED for (int i = 0; i < kSize; ++i) solution[i * columns] = x[i][lane];
      }
    }
  }
  return true;
}

template <class T>
bool solve_any_size(const TinySystems<T>& systems) {
  if (systems.size == 2) return solve_all<T, 2>(systems);
  return systems.size == 3 ? solve_all<T, 3>(systems) : solve_all<T, 4>(systems);
}

template <class T>
bool factor_all(Matrix<T> factors, Matrix<const T> matrices, int64_t count, int64_t size) {
  constexpr int kLanes = Vec<T>::size();
  std::memset(factors.data, 0, count * factors.batch_step * sizeof(T));
  for (int64_t first = 0; first < count; first += kLanes) {
    const int64_t lanes = count - first < kLanes ? count - first : kLanes;
    const Matrix<const T> a = matrices.in_batch(first);
    Vec<T> lower[4][4];
    for (int64_t j = 0; j < size; ++j) {
      for (int64_t i = j; i < size; ++i) {
        Vec<T> value = gather(&a(i, j), a.batch_step, lanes - 1);
        for (int64_t k = 0; k < j; ++k) value -= lower[i][k] * lower[j][k];
        if (i == j && !(value > 0).all()) return false;
        lower[i][j] = i == j ? sqrt(value) : value / lower[j][j];
        T* element = &factors.in_batch(first)(i, j);
        for (int lane = 0; lane < lanes; ++lane)
          element[lane * factors.batch_step] = lower[i][j][lane];
      }
    }
  }
  return true;
}

}  // namespace

bool solve_tiny_floats(const TinySystems<float>& systems) { return solve_any_size(systems); }
bool solve_tiny_doubles(const TinySystems<double>& systems) { return solve_any_size(systems); }

bool factor_tiny_floats(Matrix<float> factors, Matrix<const float> matrices, int64_t count,
                        int64_t size) {
  return factor_all(factors, matrices, count, size);
}

bool factor_tiny_doubles(Matrix<double> factors, Matrix<const double> matrices, int64_t count,
                         int64_t size) {
  return factor_all(factors, matrices, count, size);
}

}  // namespace rushlight::kernels::RL_ISA
