// The activation, and the rounding of a block of 128 values to fp8.
#pragma once

#include "config.cuh"
#include "instructions.cuh"

// With one special function, where an exponential and a division take two. Its error is far below a step of fp8.
DEVICE float silu_times(float gate, float up) {
  const float half = 0.5f * gate;
  return fmaf(half, ptx::rough_tanh(half), half) * up;
}

// Those of a column and of the one 8 further on, in bf16.
DEVICE u32 activated(float gate, float far_gate, float up, float far_up) {
  return ptx::pack_bf16(silu_times(gate, up), silu_times(far_gate, far_up));
}

// Neighbouring lanes hold a block between them. Divides their values by its scale, and returns that.
template <int COUNT> DEVICE float scale_block(float (&values)[COUNT]) {
  float largest = MIN_AMAX;
#pragma unroll
  for (float value : values) largest = fmaxf(largest, fabsf(value));
#pragma unroll
  for (int distance = 1; distance < 128 / COUNT; distance *= 2)
    largest = fmaxf(largest, __shfl_xor_sync(ptx::ALL_LANES, largest, distance));
  const float scale = largest * (1 / FP8_MAX), inverse = __fdividef(FP8_MAX, largest);
#pragma unroll
  for (float& value : values) value *= inverse;
  return scale;
}

DEVICE u32 four_fp8(const float* v) { return ptx::pack_fp8(v[0], v[1]) | u32(ptx::pack_fp8(v[2], v[3])) << 16; }
