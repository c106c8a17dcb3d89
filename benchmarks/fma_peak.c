// Independent chains of multiply-adds in the widest registers, for fma_peak.py.
#include <stdint.h>

#if defined(__AVX512F__)
enum { LANES = 16, CHAINS = 16 };
#elif defined(__AVX__)
enum { LANES = 8, CHAINS = 12 };
#else
enum { LANES = 4, CHAINS = 24 };
#endif
typedef float Vector __attribute__((vector_size(4 * LANES)));

static volatile float sink;

// Returns the floating-point operations that it has done.
int64_t multiply_and_add(int64_t steps, float factor, float term) {
  Vector chains[CHAINS];
  for (int chain = 0; chain < CHAINS; ++chain)
    chains[chain] = (Vector){0} + (float)chain;
  for (int64_t step = 0; step < steps; ++step)
    for (int chain = 0; chain < CHAINS; ++chain)
      chains[chain] = chains[chain] * factor + term;
  for (int chain = 0; chain < CHAINS; ++chain)
    for (int lane = 0; lane < LANES; ++lane)
      sink = chains[chain][lane];
  return 2 * steps * CHAINS * LANES;
}
