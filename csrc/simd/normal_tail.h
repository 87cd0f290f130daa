// The tail of the normal distribution by tables, which AVX-512 looks up in registers.
#pragma once

#include "simd/math.h"

#ifdef __AVX512F__
namespace rushlight::simd {
inline namespace RL_ISA {
namespace math_detail {

// Column k is the minimax polynomial for log2(ndtr(-k / 2 - t)) with |t| <= 1 / 4, from its highest
// power down. The logarithm is nearly a parabola, so few terms are enough.
alignas(64) inline constexpr float kLogTails[5][32] = {
    {0.006861441f,   0.006182733f,   0.0047612144f,  0.0034121906f,  0.002374255f,   0.0016408825f,
     0.0011402987f,  0.0008019353f,  0.00057250005f, 0.00041536862f, 0.00030630434f, 0.0002294658f,
     0.00017449436f, 0.00013456693f, 0.00010513985f, 8.314864e-05f,  6.649778e-05f,  5.373486e-05f,
     4.383901e-05f,  3.6083646e-05f, 2.994508e-05f,  2.5040297e-05f, 2.108748e-05f,  1.78758e-05f,
     1.5245797e-05f, 1.307786e-05f,  1.1278164e-05f, 9.774883e-06f,  8.511873e-06f,  7.444796e-06f,
     6.5385657e-06f, 5.7654424e-06f},
    {-0.052408397f,   -0.039137453f,   -0.028161738f,  -0.020031454f,   -0.014299411f,
     -0.010328989f,   -0.007579863f,   -0.0056593847f, -0.004299421f,   -0.00332115f,
     -0.0026058818f,  -0.002074432f,   -0.0016734252f, -0.0013664116f,  -0.0011281453f,
     -0.0009408847f,  -0.000791982f,   -0.0006722947f, -0.0005751257f,  -0.00049550703f,
     -0.00042970927f, -0.0003749013f,  -0.0003289111f, -0.00029005573f, -0.000257019f,
     -0.00022876268f, -0.00020446088f, -0.0001834516f, -0.00016520038f, -0.00014927269f,
     -0.00013531302f, -0.00012302879f},
    {-0.45922536f, -0.52767956f, -0.577729f,   -0.6134726f,  -0.6389127f,  -0.6571666f,
     -0.6704499f,  -0.6802791f,  -0.6876802f,  -0.69334906f, -0.697762f,   -0.7012495f,
     -0.7040441f,  -0.7063121f,  -0.70817435f, -0.7097196f,  -0.71101433f, -0.71210873f,
     -0.71304137f, -0.71384203f, -0.7145341f,  -0.7151361f,  -0.71566284f, -0.7161261f,
     -0.7165356f,  -0.7168993f,  -0.7172237f,  -0.71751416f, -0.7177753f,  -0.71801084f,
     -0.718224f,   -0.7184175f},
    {-1.1511041f, -1.6462266f, -2.2003043f, -2.7969193f, -3.4238257f, -4.0723596f, -4.73651f,
     -5.4121137f, -6.0962625f, -6.7868986f, -7.4825435f, -8.182116f,  -8.884812f,  -9.590029f,
     -10.297301f, -11.006272f, -11.716658f, -12.428234f, -13.140821f, -13.854273f, -14.568469f,
     -15.283311f, -15.998716f, -16.714615f, -17.43095f,  -18.14767f,  -18.864737f, -19.582108f,
     -20.299755f, -21.017649f, -21.73577f,  -22.45409f},
    {-1.0f,       -1.6964821f, -2.6560328f, -3.9038525f, -5.457981f,  -7.331269f,  -9.532934f,
     -12.069681f, -14.946467f, -18.16702f,  -21.734198f, -25.650219f, -29.916834f, -34.53545f,
     -39.507206f, -44.833035f, -50.513714f, -56.54989f,  -62.942116f, -69.69086f,  -76.79651f,
     -84.25943f,  -92.07992f,  -100.25823f, -108.7946f,  -117.68925f, -126.94233f, -136.55403f,
     -146.52449f, -156.85382f, -167.54218f, -178.58963f}};
// 2^f, for 0 <= f <= 1.
inline constexpr float kPowerOfTwo[] = {
    0.00021612915f, 0.0012467847f, 0.009675452f, 0.055485282f, 0.24022931f, 0.69314706f, 1};

// ndtr(-size), for a size that is not negative.
RL_INLINE Vec<float> normal_tail(Vec<float> size) {
  using V = Vec<float>;
  size = at_most(size, 15.5f);
  // The sum is rounded to halves, whose count is then in its lowest bits.
  constexpr float kShift = kFirstWithoutFraction<float> / 2;
  const V shifted = size + kShift, offset = size - (shifted - kShift);
  const auto term = [&](int row) -> V {
    return _mm512_permutex2var_ps(_mm512_load_ps(kLogTails[row]), (__m512i)shifted.raw,
                                  _mm512_load_ps(kLogTails[row] + 16));
  };
  V logarithm = term(0);
#pragma GCC unroll 4
  for (int row = 1; row < 5; ++row) logarithm = multiply_add(logarithm, offset, term(row));
  // Scaling takes the floor of its exponent.
  const V fraction = _mm512_reduce_ps(logarithm.raw, _MM_FROUND_FLOOR | _MM_FROUND_NO_EXC);
  return _mm512_scalef_ps(polynomial(fraction, kPowerOfTwo).raw, logarithm.raw);
}

}  // namespace math_detail
}  // namespace RL_ISA
}  // namespace rushlight::simd
#endif
