// Prints one core's float32 operations per second, on multiply-adds that touch no memory.
#include <stdio.h>
#include <time.h>

#if defined(__AVX512F__)
#define LANES 16
#elif defined(__AVX__)
#define LANES 8
#else
#define LANES 4
#endif
#define SUMS 12
#define STEPS 200000

typedef float Vector __attribute__((vector_size(4 * LANES)));

static volatile float factor = 0.5f, sink;

static double now(void) {
  struct timespec time;
  clock_gettime(CLOCK_MONOTONIC, &time);
  return time.tv_sec + time.tv_nsec * 1e-9;
}

int main(void) {
  double best = 1e9;
  for (int round = 0; round < 200; ++round) {
    const double start = now();
    const Vector half = (Vector){0} + factor;
    Vector sums[SUMS];
#pragma GCC unroll 12
    for (int i = 0; i < SUMS; ++i) sums[i] = half + factor;
    for (int step = 0; step < STEPS; ++step) {
#pragma GCC unroll 12
      for (int i = 0; i < SUMS; ++i) sums[i] = sums[i] * half + half;
    }
#pragma GCC unroll 12
    for (int i = 0; i < SUMS; ++i) sink = sums[i][0];
    const double spent = now() - start;
    if (spent < best) best = spent;
  }
  printf("%g\n", 2.0 * LANES * SUMS * STEPS / best);
}
