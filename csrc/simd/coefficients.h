// The constants of the vector maths. Each polynomial interpolates the function in its comment at
// Chebyshev nodes, and is listed from its highest power down.
#pragma once

#include <cstdint>

namespace rushlight::simd {

template <class T>
struct Coefficients;

template <>
struct Coefficients<float> {
  using Word = uint32_t;
  static constexpr int kFractionBits = 23, kBias = 127;
  static constexpr float kSmallestNormal = 0x1p-126f;

  // (exp(r) - 1 - r) / r^2, for |r| <= log(2) / 2
  static constexpr float kExp[] = {0.00019891017f, 0.0013933674f, 0.0083333105f,
                                   0.041666463f,   0.16666667f,   0.5f};
  // (2 atanh(s) / s - 2) / s^2 in s^2, for |s| <= 3 - sqrt(8)
  static constexpr float kLog[] = {0.29580045f, 0.39988777f, 0.66666687f};
  // (f - log(1 + f)) / f^2, for -1/4 <= f <= 1/2, with the least relative error in the logarithm
  static constexpr float kLogShortfall[] = {0.044909608f, -0.104483314f, 0.13162233f,
                                            -0.14482062f, 0.16647767f,   -0.19990607f,
                                            0.25000054f,  -0.33333454f,  0.5f};
  // (sin(r) / r - 1) / r^2 in r^2, for |r| <= 0.79
  static constexpr float kSin[] = {2.7245887e-06f, -0.00019840055f, 0.008333332f, -0.16666667f};
  // (cos(r) - 1 + r^2 / 2) / r^4 in r^2, for |r| <= 0.79
  static constexpr float kCos[] = {2.4544608e-05f, -0.0013888287f, 0.041666664f};
  // (atan(t) / t - 1) / t^2 in t^2, for |t| <= 1 / 2
  static constexpr float kAtan[] = {0.04225686f, -0.08235506f, 0.110068806f,
                                    -0.142798f,  0.19999875f,  -0.33333334f};
  // erf(x) / x - 1 in x^2, for |x| <= 1
  static constexpr float kErf[] = {7.875875e-05f, -0.00080168643f, 0.0051890872f, -0.026854211f,
                                   0.11283594f,   -0.37612626f,    0.12837917f};
  // (x + 2) erfcx(x) in (x - 2) / (x + 2), for x >= 0
  static constexpr float kErfcx[] = {3.9546685e-06f, 8.417575e-05f, 6.229687e-05f, -0.0005983993f,
                                     -0.0008503942f, 0.0030579946f, 0.0064820917f, -0.02150314f,
                                     -0.036442474f,  0.27947146f,   -0.6871607f,   1.0215827f};

  // Constants as sums. Any exponent times the first part is exact, and both are positive so that an
  // infinite exponent gives no NaN.
  static constexpr float kLn2[] = {0x1.62e4p-1f, 0x1.7f7d1cp-20f};
  // In full precision, for a fused multiply-add.
  static constexpr float kHalfPi[] = {0x1.921fb6p+0f, -0x1.777a5cp-25f, -0x1.ee59dap-50f};
  // A count of quarter turns up to kLargestAngle times any part but the last is exact.
  static constexpr float kHalfPiInShortParts[] = {0x1.92p+0f, 0x1.fb4p-12f, 0x1.444p-24f,
                                                  0x1.68cp-39f, 0x1.1a6264p-54f};
  static constexpr float kLargestAngle = 0x1p13f;
};

template <>
struct Coefficients<double> {
  using Word = uint64_t;
  static constexpr int kFractionBits = 52, kBias = 1023;
  static constexpr double kSmallestNormal = 0x1p-1022;

  static constexpr double kExp[] = {2.0914645237001456e-09,
                                    2.510524515390137e-08,
                                    2.755727379918862e-07,
                                    2.755725533255441e-06,
                                    2.4801587325340162e-05,
                                    0.00019841269874873975,
                                    0.0013888888888883867,
                                    0.00833333333332612,
                                    0.04166666666666667,
                                    0.1666666666666667,
                                    0.5};
  static constexpr double kLog[] = {0.14616576421644387, 0.15331711346672997, 0.18182889433757515,
                                    0.22222211130560726, 0.28571428626001427, 0.3999999999989945,
                                    0.666666666666667};
  static constexpr double kSin[] = {
      -7.585901341559535e-13, 1.6058518030197686e-10, -2.505210614614823e-08, 2.755731921908908e-06,
      -0.0001984126984126474, 0.008333333333333331,   -0.16666666666666666};
  static constexpr double kCos[] = {-1.1381472741781293e-11, 2.087613006576344e-09,
                                    -2.7557317193473843e-07, 2.4801587298613823e-05,
                                    -0.0013888888888887296,  0.041666666666666664};
  static constexpr double kAtan[] = {
      -0.009215792047089858, 0.025006503566489507, -0.03806653672057366, 0.04628024868570153,
      -0.05240099507994713,  0.05879578429582425,  -0.06666435677235948, 0.07692294712540285,
      -0.09090908620322523,  0.11111111100917376,  -0.14285714285599188, 0.19999999999999488,
      -0.3333333333333333};
  static constexpr double kErf[] = {
      5.957176147748911e-11,   -1.1372848856791674e-09, 1.4659775274047436e-08,
      -1.6350312701054695e-07, 1.6461000484121368e-06,  -1.4925595266831182e-05,
      0.0001205533111164271,   -0.000854832698083379,   0.0052239776248180145,
      -0.026866170645076792,   0.11283791670954879,     -0.3761263890318375,
      0.1283791670955126};
  static constexpr double kErfcx[] = {
      7.97272588554956e-10,    2.4197492488406462e-09,  -3.264679761433869e-09,
      -1.9551113334223134e-08, -1.028069183791381e-08,  5.8262310616975016e-08,
      1.1093174088422868e-07,  -3.697338737524366e-09,  -3.2493989974349995e-07,
      -5.707689549110195e-07,  2.314494761038136e-09,   2.0015964702606106e-06,
      3.6436722854017635e-06,  -1.1255118384756236e-06, -1.6120853927716374e-05,
      -2.16961565766641e-05,   3.4148871861537866e-05,  0.00014447071097994858,
      3.437144135383938e-05,   -0.0006630734966923778,  -0.0008372960630002355,
      0.0030906120582444006,   0.006479185067758026,    -0.021510661889438697,
      -0.036442231506879,      0.2794720925560539,      -0.6871606844138106,
      1.021582705242023};

  static constexpr double kLn2[] = {0x1.62e42fefa3p-1, 0x1.3de6af278ece6p-42};
  static constexpr double kHalfPi[] = {0x1.921fb54442d18p+0, 0x1.1a62633145c07p-54,
                                       -0x1.f1976b7ed8fbcp-110};
  static constexpr double kHalfPiInShortParts[] = {0x1.921fb544p+0, 0x1.0b4611a6p-34,
                                                   0x1.3198a2ep-69, 0x1.b839a252049c1p-104};
  static constexpr double kLargestAngle = 0x1p20;
};

}  // namespace rushlight::simd
