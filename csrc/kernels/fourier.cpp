// The steps around the passes are written for lanes of lines. With one lane they serve a single
// line, whose numbers then lie as a tensor has them.
#include "kernels/fourier.h"

#include "kernels/across_lines.h"
#include "kernels/fourier_passes.h"
#include "kernels/lanes.h"

namespace rushlight::kernels::RL_ISA {
namespace {

using simd::Vec;

// Between two vectors of complex numbers and the vectors of their parts.
template <class V, size_t... kLane>
RL_INLINE Number<V> split_parts(V low, V high, std::index_sequence<kLane...>) {
  return {__builtin_shufflevector(low.raw, high.raw, 2 * kLane...),
          __builtin_shufflevector(low.raw, high.raw, 2 * kLane + 1 ...)};
}
template <class V, size_t... kLane>
RL_INLINE Number<V> join_parts(Number<V> z, std::index_sequence<kLane...>) {
  constexpr size_t kLanes = V::size();
  return {
      __builtin_shufflevector(z.re.raw, z.im.raw, kLane / 2 + kLane % 2 * kLanes...),
      __builtin_shufflevector(z.re.raw, z.im.raw, (kLanes + kLane) / 2 + kLane % 2 * kLanes...)};
}

// A line for each lane, with kParts real numbers in each element. Spare lanes repeat a line.
template <class V, int kParts>
struct Strands {
  using T = typename V::value_type;
  static constexpr int kLanes = V::size();
  static constexpr std::make_index_sequence<kLanes> kEachLane{};

  T* const* starts;
  int64_t length, step;

  RL_NOINLINE void load(V* slots) const {
    if (step == kParts) {
      if constexpr (kLanes == 1) std::memcpy(slots, starts[0], length * kParts * sizeof(T));
      else load_across(slots, starts, length * kParts);
      return;
    }
    copy_elements(
        slots, [](T* slot, const T* element, size_t bytes) { std::memcpy(slot, element, bytes); });
    if constexpr (kParts == 2 && kLanes > 1) {
      Number<V>* numbers = reinterpret_cast<Number<V>*>(slots);
      for (int64_t k = 0; k < length; ++k)
        numbers[k] = split_parts(numbers[k].re, numbers[k].im, kEachLane);
    }
  }

  // The slots are overwritten.
  RL_NOINLINE void store(V* slots) const {
    if (step == kParts) {
      if constexpr (kLanes == 1) std::memcpy(starts[0], slots, length * kParts * sizeof(T));
      else store_across(slots, starts, length * kParts);
      return;
    }
    if constexpr (kParts == 2 && kLanes > 1) {
      Number<V>* numbers = reinterpret_cast<Number<V>*>(slots);
      for (int64_t k = 0; k < length; ++k) numbers[k] = join_parts(numbers[k], kEachLane);
    }
    copy_elements(
        slots, [](const T* slot, T* element, size_t bytes) { std::memcpy(element, slot, bytes); });
  }

 private:
  template <class Copy>
  RL_INLINE void copy_elements(V* slots, const Copy& copy) const {
    T* lines[kLanes];
    bool are_adjacent = true;
    for (int i = 0; i < kLanes; ++i)
      are_adjacent &= (lines[i] = starts[i]) == starts[0] + i * kParts;
    T* slot = reinterpret_cast<T*>(slots);
    for (int64_t left = length, at = 0, stride = step; left > 0;
         --left, at += stride, slot += kParts * kLanes) {
      if (are_adjacent) {
#pragma GCC unroll 2
        for (int i = 0; i < kParts; ++i)
          copy(slot + i * kLanes, lines[0] + at + i * kLanes, sizeof(V));
      } else {
#pragma GCC unroll 16
        for (int i = 0; i < kLanes; ++i) copy(slot + i * kParts, lines[i] + at, kParts * sizeof(T));
      }
    }
  }
};

// One line's complex transform, as that of a matrix's columns, twiddles, and that of its rows.
template <class T>
RL_NOINLINE void run_split(const Fourier& job, T* values, T* result, char* slots) {
  using V = Vec<T>;
  const int64_t height = job.columns.length, width = job.rows.length;
  auto *first = reinterpret_cast<Number<V>*>(slots), *second = first + job.longer_side();
  for (int64_t column = 0; column < width; column += V::size()) {
    const EvenLines<V, T> from(values + 2 * column, 2, width - column);
    Strands<V, 2>{from.starts, height, 2 * width}.load(&first->re);
    Number<V>* bins = run_passes(job.columns, first, second);
    const int64_t within = column % kTwiddleColumns;
    const T* twiddle =
        reinterpret_cast<const T*>(job.twiddles) + 2 * (column - within) * height + within;
    for (int64_t k = 0; k < height; ++k, twiddle += 2 * kTwiddleColumns)
      bins[k] = bins[k] * Number<V>{V::load(twiddle), V::load(twiddle + kTwiddleColumns)};
    const EvenLines<V, T> to(result + 2 * column * height, 2 * height, width - column);
    Strands<V, 2>{to.starts, height, 2}.store(&bins->re);
  }
  for (int64_t row = 0; row < height; row += V::size()) {
    const EvenLines<V, T> lines(result + 2 * row, 2, height - row);
    const Strands<V, 2> strands{lines.starts, width, 2 * height};
    strands.load(&first->re);
    strands.store(&run_passes(job.rows, first, second)->re);
  }
}

template <class V>
class Transformer {
 public:
  using T = typename V::value_type;
  using N = Number<V>;
  static constexpr int kLanes = V::size();

  Transformer(const Fourier& job, char* slots) : job_(job), length_(job.length), slots_(slots) {
    values_ = reinterpret_cast<N*>(
        slots + (kLanes == 1 ? 2 * job.longer_side() * sizeof(Number<Vec<T>>) : 0));
    spare_ = values_ + job.capacity();
  }

  void run(int64_t first, int64_t last) {
    for (int64_t line = first; line < last; line += kLanes) {
      T *sources[kLanes], *targets[kLanes];
      find_lines(line, smaller(kLanes, last - line), sources, targets);
      if (job_.from.form == Form::kReal) from_real(sources);
      else from_complex(sources);
      if (job_.to.form == Form::kReal) to_real(targets);
      else to_complex(targets);
    }
  }

 private:
  RL_INLINE V* reals() const { return &values_->re; }
  RL_INLINE void swap_buffers() {
    N* const other = spare_;
    spare_ = values_, values_ = other;
  }

  void find_lines(int64_t first, int64_t count, T** sources, T** targets) const {
    for (int64_t i = 0, left_in_run = 0; i < kLanes; ++i) {
      const int64_t inner = job_.batch_dims - 1;
      if (i > 0 && i >= count) {
        sources[i] = sources[i - 1], targets[i] = targets[i - 1];
      } else if (i > 0 && left_in_run-- > 0) {
        sources[i] = sources[i - 1] + job_.from.batch_steps[inner];
        targets[i] = targets[i - 1] + job_.to.batch_steps[inner];
      } else {
        sources[i] = reinterpret_cast<T*>(job_.from.data),
        targets[i] = reinterpret_cast<T*>(job_.to.data);
        for (int64_t d = inner, index = first + i; d >= 0; index /= job_.batch_sizes[d--]) {
          const int64_t place = index % job_.batch_sizes[d];
          if (d == inner) left_in_run = job_.batch_sizes[d] - 1 - place;
          sources[i] += place * job_.from.batch_steps[d],
              targets[i] += place * job_.to.batch_steps[d];
        }
      }
    }
  }

  // Every product j * k is (j^2 + k^2 - (k - j)^2) / 2, which makes the sums a convolution.
  void transform() {
    const char* const chirp = job_.chirp;
    if (!chirp) return run_factored();
    const int64_t count = job_.halving_roots ? length_ / 2 : length_;
    const int64_t padded = job_.columns.length * job_.rows.length;
    N* numbers = values_;
    for (int64_t k = 0; k < count; ++k) numbers[k] = numbers[k] * N::root(chirp, k);
    for (int64_t k = count; k < padded; ++k) numbers[k] = {0, 0};
    run_factored();
    numbers = values_;
    for (int64_t k = 0; k < padded; ++k)
      numbers[k] = (numbers[k] * N::root(chirp, count + k)).conjugate();
    run_factored();
    numbers = values_;
    for (int64_t k = 0; k < count; ++k) numbers[k] = numbers[k].conjugate() * N::root(chirp, k);
  }

  void run_factored() {
    if constexpr (kLanes == 1) {
      run_split(job_, reinterpret_cast<T*>(values_), reinterpret_cast<T*>(spare_), slots_);
      swap_buffers();
    } else if (run_passes(job_.columns, values_, spare_) != values_) {
      swap_buffers();
    }
  }

  // Even and odd samples go through one transform of half the length, as its two parts.
  void from_real(T* const* lines) {
    V* const samples = reals();
    Strands<V, 1>{lines, job_.from.used, job_.from.step}.load(samples);
    for (int64_t k = job_.from.used; k < length_; ++k) samples[k] = 0;
    const char* const roots = job_.halving_roots;
    if (!roots) {
      for (int64_t k = length_ - 1; k >= 0; --k) values_[k] = {samples[k], 0};
      transform();
      values_[0].im = 0;
      return;
    }
    transform();
    N* const bins = values_;
    const int64_t half = length_ / 2;
    bins[half] = {bins[0].re - bins[0].im, 0};
    bins[0] = {bins[0].re + bins[0].im, 0};
    for (int64_t k = 1; 2 * k <= half; ++k) {
      const N own = bins[k].scaled(0.5), mirror = bins[half - k].conjugate().scaled(0.5);
      const N even = own + mirror, odd = (mirror - own) * N::root(roots, k);
      bins[k] = even.plus_i_times(odd);
      bins[half - k] = even.minus_i_times(odd).conjugate();
    }
    for (int64_t k = half + 1; k < job_.to.used; ++k) bins[k] = bins[length_ - k].conjugate();
  }

  // An inverse transform is a forward one between conjugates.
  void from_complex(T* const* lines) {
    const int64_t used = job_.from.used, half = length_ / 2;
    const Form form = job_.from.form;
    N* const bins = values_;
    Strands<V, 2>{lines, used, job_.from.step}.load(reals());
    if (job_.is_inverse) {
      for (int64_t k = 0; k < used; ++k) bins[k].im = -bins[k].im;
    }
    for (int64_t k = used; k < (form == Form::kComplex ? length_ : half + 1); ++k) bins[k] = {0, 0};
    if (job_.to.form != Form::kReal) return transform();
    // Only the Hermitian part has a real transform.
    for (int64_t k = 1; form != Form::kDoubledHalf && 2 * k < length_; ++k)
      bins[k] =
          (form == Form::kHalf ? bins[k] : bins[k] + bins[length_ - k].conjugate()).scaled(0.5);
    const char* const roots = job_.halving_roots;
    if (!roots) {
      bins[0].im = 0;
      for (int64_t k = 1; k <= half; ++k) bins[length_ - k] = bins[k].conjugate();
      transform();
      for (int64_t k = 1; k < length_; ++k) reals()[k] = values_[k].re;
      return;
    }
    bins[0] = {bins[0].re + bins[half].re, bins[0].re - bins[half].re};
    for (int64_t k = 1; 2 * k <= half; ++k) {
      const N low = bins[k], high = bins[half - k].conjugate();
      const N even = low + high, odd = (low - high) * N::root(roots, k);
      bins[k] = even.plus_i_times(odd);
      bins[half - k] = even.minus_i_times(odd).conjugate();
    }
    transform();
  }

  void to_real(T* const* lines) {
    if (job_.scale != 1) scale_reals(job_.to.used, job_.scale, job_.scale, -0.0);
    Strands<V, 1>{lines, job_.to.used, job_.to.step}.store(reals());
  }

  void to_complex(T* const* lines) {
    if (job_.to.form == Form::kDoubledHalf) {
      for (int64_t k = 1; 2 * k < length_; ++k) values_[k] = values_[k] + values_[k];
    }
    // Adding zero drops the sign of a zero, which would make the angle of a real bin -pi.
    if (job_.scale != 1 || job_.is_inverse)
      scale_reals(2 * job_.to.used, job_.scale, job_.is_inverse ? -job_.scale : job_.scale, 0);
    Strands<V, 2>{lines, job_.to.used, job_.to.step}.store(reals());
  }

  // Multiplies the even ones by `even`, and the odd ones by `odd` before adding `zero` to them.
  void scale_reals(int64_t count, T even, T odd, T zero) const {
    using Wide = Vec<T>;
    Wide factors[2] = {even, odd}, zeros[2] = {-0.0, zero};
    if constexpr (kLanes == 1) {
      for (int i = 0; i < Wide::size(); ++i) {
        factors[0].raw[i] = factors[1].raw[i] = i % 2 ? odd : even;
        zeros[0].raw[i] = zeros[1].raw[i] = i % 2 ? zero : -T(0);
      }
    }
    T* at = reinterpret_cast<T*>(values_);
    for (int64_t left = count * kLanes, turn = 0; left > 0;
         left -= Wide::size(), at += Wide::size(), turn ^= 1)
      multiply_add(Wide::load(at, left), factors[turn], zeros[turn]).store(at, left);
  }

  const Fourier& job_;
  const int64_t length_;
  char* const slots_;
  N *values_, *spare_;
};

}  // namespace

void transform_lines(const Fourier& job, int64_t first, int64_t last, char* slots) {
  if constexpr (simd::kHasWideVectors) {
    const int64_t lanes = job.rows.length == 1 ? last - first : job.rows.length;
    if (lanes <= (job.dtype == kFloat ? 8 : 4))
      return avx2::transform_lines(job, first, last, slots);
  }
  in_precision(job.dtype, [&]<class T>() {
    if (job.rows.length == 1) Transformer<Vec<T>>(job, slots).run(first, last);
    else Transformer<Vec<T, 1>>(job, slots).run(first, last);
  });
}

}  // namespace rushlight::kernels::RL_ISA
