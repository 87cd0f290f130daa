// Complex transforms, one in each lane. Stockham's ordering needs no bit reversal: each pass reads
// one buffer and fills the other.
#pragma once

#include "kernels/fourier.h"
#include "simd/vec.h"

namespace rushlight::kernels::RL_ISA {

template <class V>
struct Number {
  using T = typename V::value_type;
  V re, im;

  RL_INLINE static Number root(const char* roots, int64_t k) {
    const T* parts = reinterpret_cast<const T*>(roots) + 2 * k;
    return {parts[0], parts[1]};
  }
  RL_INLINE friend Number operator+(Number a, Number b) { return {a.re + b.re, a.im + b.im}; }
  RL_INLINE friend Number operator-(Number a, Number b) { return {a.re - b.re, a.im - b.im}; }
  RL_INLINE friend Number operator*(Number a, Number b) {
    return {multiply_add(a.re, b.re, -(a.im * b.im)), multiply_add(a.re, b.im, a.im * b.re)};
  }
  RL_INLINE Number scaled(V factor) const { return {re * factor, im * factor}; }
  RL_INLINE Number plus_scaled(Number other, V factor) const {
    return {multiply_add(other.re, factor, re), multiply_add(other.im, factor, im)};
  }
  // It makes no negative zero.
  RL_INLINE Number conjugate() const { return {re, 0 - im}; }
  RL_INLINE Number plus_i_times(Number z) const { return {re - z.im, im + z.re}; }
  RL_INLINE Number minus_i_times(Number z) const { return {re + z.im, im - z.re}; }
};

template <class N>
RL_INLINE auto of_four(const N* in, int64_t step) {
  struct Bins {
    N zeroth, first, second, third;
  };
  const N even_sum = in[0] + in[2 * step], even_gap = in[0] - in[2 * step];
  const N odd_sum = in[step] + in[3 * step], odd_gap = in[step] - in[3 * step];
  return Bins{even_sum + odd_sum, even_gap.minus_i_times(odd_gap), even_sum - odd_sum,
              even_gap.plus_i_times(odd_gap)};
}

// Calls `set(k, value)` with the transform of `radix` numbers that are `step` apart. kRadix is the
// same, or 0 for any odd number.
template <int kRadix, class V, class Set>
RL_INLINE void butterfly(const Number<V>* in, int64_t step, int64_t radix, const char* roots,
                         int64_t root_step, const Set& set) {
  using N = Number<V>;
  [[maybe_unused]] const N first = in[0];
  if constexpr (kRadix == 2) {
    const N second = in[step];
    set(0, first + second), set(1, first - second);
  } else if constexpr (kRadix == 4) {
    const auto [a, b, c, d] = of_four(in, step);
    set(0, a), set(1, b), set(2, c), set(3, d);
  } else if constexpr (kRadix == 8) {
    const auto [a, b, c, d] = of_four(in, 2 * step);
    const auto [e, f, g, h] = of_four(in + step, 2 * step);
    const N eighth = f.minus_i_times(f), three_eighths = h.plus_i_times(h);
    const V half_root = 0.7071067811865476;
    set(0, a + e), set(4, a - e);
    set(1, b.plus_scaled(eighth, half_root)), set(5, b.plus_scaled(eighth, -half_root));
    set(2, c.minus_i_times(g)), set(6, c.plus_i_times(g));
    set(3, d.plus_scaled(three_eighths, -half_root)),
        set(7, d.plus_scaled(three_eighths, half_root));
  } else {
    // Opposite inputs share a cosine and a sine, as do opposite outputs.
    constexpr int kMostPairs = (kRadix ? kRadix : kLargestRadix) / 2;
    N sums[kMostPairs], gaps[kMostPairs], total = first;
#pragma GCC unroll 2
    for (int64_t j = 1; 2 * j < radix; ++j) {
      sums[j - 1] = in[j * step] + in[(radix - j) * step];
      gaps[j - 1] = in[j * step] - in[(radix - j) * step];
      total = total + sums[j - 1];
    }
    set(0, total);
#pragma GCC unroll 2
    for (int64_t k = 1; 2 * k < radix; ++k) {
      N cosines = first, sines{0, 0};
      int64_t turn = 0;
#pragma GCC unroll 2
      for (int64_t j = 0; j < radix / 2; ++j) {
        turn += turn + k >= radix ? k - radix : k;
        const N root = N::root(roots, turn * root_step);
        cosines = cosines.plus_scaled(sums[j], root.re);
        sines = sines.plus_scaled(gaps[j], root.im);
      }
      set(k, cosines.plus_i_times(sines)), set(radix - k, cosines.minus_i_times(sines));
    }
  }
}

// There are `interleaved` sequences, and each is split into `radix` of `count` numbers.
template <int kRadix, class V>
RL_NOINLINE void run_pass(const Number<V>* __restrict from, Number<V>* __restrict to,
                          int64_t any_radix, int64_t count, int64_t interleaved,
                          const char* roots) {
  using N = Number<V>;
  const int64_t radix = kRadix ? kRadix : any_radix, step = count * interleaved;
  const auto sweep = [&](const auto& turned) __attribute__((always_inline)) {
    for (const N* end = from + interleaved; from < end; ++from, ++to) {
      butterfly<kRadix>(from, step, radix, roots, step,
                        [&](int64_t k, N value) __attribute__((always_inline)) {
                          to[k * interleaved] = k == 0 ? value : turned(k, value);
                        });
    }
    to += (radix - 1) * interleaved;
  };
  sweep([](int64_t, N value) __attribute__((always_inline)) { return value; });
  for (int64_t turn = interleaved; turn < step; turn += interleaved) {
    sweep([&](int64_t k, N value)
              __attribute__((always_inline)) { return value * N::root(roots, k * turn); });
  }
}

// Overwrites both buffers, and returns the one that holds the result.
template <class V>
Number<V>* run_passes(const Passes& passes, Number<V>* values, Number<V>* spare) {
  for (int64_t count = passes.length, interleaved = 1; count > 1;) {
    const int64_t radix = next_radix(count);
    count /= radix;
    const auto pass = radix == 8   ? run_pass<8, V>
                      : radix == 4 ? run_pass<4, V>
                      : radix == 2 ? run_pass<2, V>
                      : radix == 3 ? run_pass<3, V>
                      : radix == 5 ? run_pass<5, V>
                                   : run_pass<0, V>;
    pass(values, spare, radix, count, interleaved, passes.roots);
    Number<V>* const filled = spare;
    spare = values, values = filled;
    interleaved *= radix;
  }
  return values;
}

}  // namespace rushlight::kernels::RL_ISA
