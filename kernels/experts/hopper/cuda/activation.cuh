// What an expert computes between its two GEMMs. activation.py has the formulas.
#pragma once

#include "fp8.cuh"

enum Function { SIGMOID_GATE, SITU, RELU2 };

// arguments.py fills this struct. SiLU and both GELUs are `g * (1 + tanh(z)) / 2`, where z is an odd polynomial of g.
struct Activation {
  int function;
  float linear, cubic, quintic;
  float gate_limit, result_limit, up_limit, offset;
  float gate_cap, up_cap;
};

DEVICE float sigmoid_gate(const Activation& a, float gate, float up) {
  gate = fminf(gate, a.gate_limit);
  // The sigmoid has long settled there, and further out the polynomial of the exact GELU would turn back.
  const float square = fminf(gate * gate, 49.0f), half = 0.5f * gate;
  const float z = gate * fmaf(square, fmaf(square, a.quintic, a.cubic), a.linear);
  return fminf(fmaf(half, ptx::rough_tanh(z), half), a.result_limit) *
         (fmaxf(fminf(up, a.up_limit), -a.up_limit) + a.offset);
}

// Leaves the results in the first block. Without a gate, each block has its own. A plain layer waits for `inner_pair`.
template <int VALUES> DEVICE void activate(const Activation& a, float (&sums)[2][VALUES]) {
  if (a.function == SIGMOID_GATE) {
#pragma unroll
    for (int i = 0; i < VALUES; ++i) sums[0][i] = sigmoid_gate(a, sums[0][i], sums[1][i]);
  } else if (a.function == SITU) {
    const float gate_inverse = __fdividef(1, a.gate_cap), up_inverse = __fdividef(1, a.up_cap);
    const float half = 0.5f * a.gate_cap * a.up_cap;
#pragma unroll
    for (int i = 0; i < VALUES; ++i)
      sums[0][i] = ptx::rough_tanh(sums[0][i] * gate_inverse) * ptx::rough_tanh(sums[1][i] * up_inverse) *
                   fmaf(half, ptx::rough_tanh(0.5f * sums[0][i]), half);
  } else {
#pragma unroll
    for (int i = 0; i < VALUES * (BITS == 8 ? 1 : 2); ++i) {
      float& sum = sums[i / VALUES][i % VALUES];
      sum *= fmaxf(sum, 0);
    }
  }
}

// Those of a column and of the one 8 further on, in bf16.
DEVICE u32 inner_pair(float gate, float far_gate, float up, float far_up) {
  return PLAIN ? activated(gate, far_gate, up, far_up) : ptx::pack_bf16(gate, far_gate);
}
