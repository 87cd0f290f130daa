// Stockham's ordering, which needs no bit reversal: each pass reads one buffer and fills the other.
#include "ops/fft/fourier.h"

#include <numbers>
#include <utility>

#include "core/macros.h"

namespace rushlight {
namespace {

using Number = FourierTransform::Number;

constexpr int64_t kLongest = 2048, kLargestRadix = 127;

RL_INLINE Number conjugate(Number z) { return {z.re, -z.im}; }
RL_INLINE Number times_i(Number z) { return {-z.im, z.re}; }
RL_INLINE Number scaled(Number z, double factor) { return {z.re * factor, z.im * factor}; }

int64_t next_radix(int64_t count) {
  if (count % 2 == 0) return count % 4 == 0 ? 4 : 2;
  for (int64_t radix = 3; radix * radix <= count; radix += 2) {
    if (count % radix == 0) return radix;
  }
  return count;
}

// Measured from the nearest axis, so that the roots on the axes are exact.
RL_COLD const Number* make_roots(int64_t length) {
  Number* roots = new Number[length];
  for (int64_t k = 0; k < length; ++k) {
    const int64_t quarters = (8 * k + length) / (2 * length);
    const double angle = std::numbers::pi / 2 * (4 * k - quarters * length) / length;
    Number root = {__builtin_cos(angle), __builtin_sin(angle)};
    for (int64_t turn = 0; turn < quarters; ++turn) root = times_i(root);
    roots[k] = conjugate(root);
  }
  return roots;
}

// One of the small transforms that a pass is made of.
struct Butterfly {
  const Number* from;
  int64_t from_step;
  Number* to;
  int64_t to_step;
  const Number* roots;
  int64_t twiddle_step;

  RL_INLINE Number input(int64_t k) const { return from[k * from_step]; }
  RL_INLINE void set_output(int64_t k, Number value) const {
    to[k * to_step] = k == 0 || twiddle_step == 0 ? value : value * roots[k * twiddle_step];
  }
};

RL_INLINE void combine_two(Butterfly fly) {
  const Number first = fly.input(0), second = fly.input(1);
  fly.set_output(0, first + second);
  fly.set_output(1, first - second);
}

RL_INLINE void combine_four(Butterfly fly) {
  const Number even_sum = fly.input(0) + fly.input(2), even_gap = fly.input(0) - fly.input(2);
  const Number odd_sum = fly.input(1) + fly.input(3),
               odd_gap = times_i(fly.input(1) - fly.input(3));
  fly.set_output(0, even_sum + odd_sum);
  fly.set_output(1, even_gap - odd_gap);
  fly.set_output(2, even_sum - odd_sum);
  fly.set_output(3, even_gap + odd_gap);
}

// Opposite inputs share a cosine and a sine, as do opposite outputs.
RL_INLINE void combine_odd(Butterfly fly, int64_t radix, int64_t length, int64_t root_step) {
  Number total = fly.input(0);
  for (int64_t j = 1; j < radix; ++j) total += fly.input(j);
  fly.set_output(0, total);
  for (int64_t k = 1; 2 * k < radix; ++k) {
    Number cosines = fly.input(0), sines = 0;
    for (int64_t j = 1, at = 0; 2 * j < radix; ++j) {
      at += k * root_step;
      at -= at >= length ? length : 0;
      cosines += scaled(fly.input(j) + fly.input(radix - j), fly.roots[at].re);
      sines += scaled(fly.input(j) - fly.input(radix - j), fly.roots[at].im);
    }
    fly.set_output(k, cosines + times_i(sines));
    fly.set_output(radix - k, cosines - times_i(sines));
  }
}

}  // namespace

int64_t FourierTransform::cost(int64_t length) {
  if (length < 1 || length > kLongest) return 0;
  int64_t per_element = 4;
  for (int64_t count = length, radix; count > 1; count /= radix) {
    radix = next_radix(count);
    if (radix > kLargestRadix) return 0;
    per_element += radix % 2 ? radix + 4 : radix;
  }
  return length * per_element;
}

FourierTransform::FourierTransform(int64_t length) : length_(length) {
  // Kept for good: they cost more than a transform, and take at most 32 KB for a length.
  static const Number* known_roots[kLongest + 1];
  if (!known_roots[length]) known_roots[length] = make_roots(length);
  roots_ = known_roots[length];
}

Number* FourierTransform::run(Number* values, Number* spare, int64_t count) const {
  // There are `interleaved` sequences of `count` numbers, and a pass splits each into `radix`.
  for (int64_t interleaved = 1; count > 1;) {
    const int64_t radix = next_radix(count), twiddle_step = length_ / count;
    count /= radix;
    const auto pass = [&](const auto& combine) {
      for (int64_t j = 0; j < count; ++j) {
        for (int64_t s = 0; s < interleaved; ++s) {
          combine({values + j * interleaved + s, count * interleaved,
                   spare + j * radix * interleaved + s, interleaved, roots_, j * twiddle_step});
        }
      }
    };
    if (radix == 4) pass([](Butterfly fly) { combine_four(fly); });
    else if (radix == 2) pass([](Butterfly fly) { combine_two(fly); });
    else pass([&](Butterfly fly) { combine_odd(fly, radix, length_, count * twiddle_step); });
    std::swap(values, spare);
    interleaved *= radix;
  }
  return values;
}

Number* FourierTransform::of_complex(Number* values, Number* spare) const {
  return run(values, spare, length_);
}

// Even and odd samples go through one transform of half the length, as its two parts.
Number* FourierTransform::of_real(Number* values, Number* spare) const {
  if (length_ % 2) return of_complex(values, spare);
  const int64_t half = length_ / 2;
  for (int64_t j = 0; j < half; ++j) values[j] = {values[2 * j].re, values[2 * j + 1].re};
  Number* bins = run(values, spare, half);
  bins[half] = bins[0].re - bins[0].im;
  bins[0] = bins[0].re + bins[0].im;
  for (int64_t k = 1; 2 * k <= half; ++k) {
    const Number own = scaled(bins[k], 0.5), mirror = scaled(conjugate(bins[half - k]), 0.5);
    const Number even = own + mirror, odd = times_i(mirror - own) * roots_[k];
    bins[length_ - k] = conjugate(bins[k] = even + odd);
    bins[half - k] = conjugate(bins[half + k] = even - odd);
  }
  return bins;
}

// The steps of `of_real` in reverse, for the Hermitian part of the input.
Number* FourierTransform::real_part_of(Number* values, Number* spare) const {
  values[0].im = 0;
  if (length_ % 2) return of_complex(values, spare);
  const int64_t half = length_ / 2;
  spare[0] = {values[0].re + values[half].re, values[0].re - values[half].re};
  for (int64_t k = 1; 2 * k <= half; ++k) {
    const Number low = scaled(values[k] + conjugate(values[length_ - k]), 0.5);
    const Number high = scaled(values[half + k] + conjugate(values[half - k]), 0.5);
    const Number even = low + high, odd = (low - high) * roots_[k];
    spare[k] = even + times_i(odd);
    spare[half - k] = conjugate(even - times_i(odd));
  }
  Number* pairs = run(spare, values, half);
  for (int64_t j = half - 1; j >= 0; --j) {
    const Number pair = pairs[j];
    pairs[2 * j].re = pair.re;
    pairs[2 * j + 1].re = pair.im;
  }
  return pairs;
}

}  // namespace rushlight
