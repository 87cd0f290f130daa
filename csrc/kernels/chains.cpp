#include "kernels/chains.h"

#include "simd/vec.h"

namespace rushlight::kernels::RL_ISA {
namespace {

// Half of AVX2's registers.
constexpr int kMostVectors = 8;

// How a strip of a row lies in vectors.
enum class Fit {
  kWhole,
  kOverlapping,  // the last ones are moved back to end with it, and so compute some elements twice
  kPartial,      // one vector is more than enough
};

template <class T, Fit kFit>
class Strip {
 public:
  static constexpr int kVectors = kFit == Fit::kPartial ? 1 : kMostVectors;
  using V = simd::Vec<T>;
  using Mask = typename V::Condition;

  RL_INLINE Strip(const Chain& chain, int64_t row, int64_t column, int64_t width)
      : blocks_(chain.blocks), row_(row), column_(column), width_(width) {}

  RL_INLINE void run(const Link* link, const Link* end) const {
    V x[kVectors];
    each([&](int v) { x[v] = T(0); });
    const auto with = [&](auto combine) __attribute__((always_inline)) {
      reading(link->a, [&](auto a) { each([&](int v) { x[v] = combine(x[v], a(v)); }); });
    };
    for (; link != end; ++link) {
      switch (link->code) {
        case Link::kLoad: with([](V, V a) { return a; }); break;
        case Link::kAdd: with([](V x, V a) { return x + a; }); break;
        case Link::kSubtract: with([](V x, V a) { return x - a; }); break;
        case Link::kMultiply: with([](V x, V a) { return x * a; }); break;
        case Link::kDivide: with([](V x, V a) { return x / a; }); break;
        case Link::kMaximum: with([](V x, V a) { return maximum(x, a); }); break;
        case Link::kMinimum: with([](V x, V a) { return minimum(x, a); }); break;
        case Link::kLess: with([](V x, V a) { return as_value(x < a); }); break;
        case Link::kLessOrEqual: with([](V x, V a) { return as_value(x <= a); }); break;
        case Link::kGreater: with([](V x, V a) { return as_value(x > a); }); break;
        case Link::kGreaterOrEqual: with([](V x, V a) { return as_value(x >= a); }); break;
        case Link::kSubtractFrom: with([](V x, V a) { return a - x; }); break;
        case Link::kDivideInto: with([](V x, V a) { return a / x; }); break;
        case Link::kSquare: each([&](int v) { x[v] = x[v] * x[v]; }); break;
        case Link::kNegate: each([&](int v) { x[v] = -x[v]; }); break;
        case Link::kAbsolute: each([&](int v) { x[v] = abs(x[v]); }); break;
        case Link::kRectify: each([&](int v) { x[v] = where(x[v] < T(0), V(T(0)), x[v]); }); break;
        case Link::kSelect:
          reading(link->a, [&](auto a) {
            reading(link->b,
                    [&](auto b) { each([&](int v) { x[v] = where(as_mask(x[v]), a(v), b(v)); }); });
          });
          break;
        case Link::kStore: {
          char* to = start_of(link->a);
          each([&](int v) { x[v].store(to + place(v) * sizeof(T), lanes()); });
          break;
        }
        case Link::kStoreFlags: {
          char* to = start_of(link->a);
          each([&](int v) { as_mask(x[v]).store(to + place(v), lanes()); });
          break;
        }
        case Link::kLoadFlags: {
          const char* from = start_of(link->a);
          const bool repeats = blocks_[link->a].column_step == 0;
          each([&](int v) {
            x[v] = as_value(repeats ? Mask::all_equal_to(*from != 0)
                                    : Mask::load(from + place(v), lanes()));
          });
          break;
        }
        default: __builtin_unreachable();
      }
    }
  }

 private:
  template <class Visit>
  RL_INLINE static void each(const Visit& visit) {
    _Pragma("GCC unroll 16") for (int v = 0; v < kVectors; ++v) visit(v);
  }
  RL_INLINE static V as_value(Mask mask) { return (typename V::Raw)mask.raw; }
  RL_INLINE static Mask as_mask(V value) { return {(typename Mask::Raw)value.raw}; }

  RL_INLINE int64_t lanes() const { return kFit == Fit::kPartial ? width_ : V::size(); }
  RL_INLINE int64_t place(int v) const {
    const int64_t even = v * V::size(), last = width_ - V::size();
    return kFit == Fit::kOverlapping && last < even ? last : even;
  }
  RL_INLINE char* start_of(int port) const {
    const Block& block = blocks_[port];
    return block.data + row_ * block.row_step + column_ * block.column_step;
  }

  // Calls `use` with a function from the number of a vector to that vector of the block.
  template <class Use>
  RL_INLINE void reading(int port, const Use& use) const {
    const char* from = start_of(port);
    if (blocks_[port].column_step == 0) {
      const V spread = *reinterpret_cast<const T*>(from);
      use([spread](int) { return spread; });
    } else {
      use([&](int v) { return V::load(from + place(v) * sizeof(T), lanes()); });
    }
  }

  const Block* blocks_;
  int64_t row_, column_, width_;
};

template <class T>
[[gnu::flatten]] void run_chain(const Chain& chain) {
  constexpr int64_t kLanes = simd::Vec<T>::size(), kWidth = kMostVectors * kLanes;
  for (int64_t row = 0; row < chain.rows; ++row) {
    int64_t column = 0;
    for (; column + kWidth <= chain.columns; column += kWidth)
      Strip<T, Fit::kWhole>(chain, row, column, kWidth).run(chain.begin, chain.end);
    if (const int64_t left = chain.columns - column; left > kLanes)
      Strip<T, Fit::kOverlapping>(chain, row, column, left).run(chain.begin, chain.end);
    else if (left > 0)
      Strip<T, Fit::kPartial>(chain, row, column, left).run(chain.begin, chain.end);
  }
}

}  // namespace

void run_float_chain(const Chain& chain) { run_chain<float>(chain); }
void run_double_chain(const Chain& chain) { run_chain<double>(chain); }

}  // namespace rushlight::kernels::RL_ISA
