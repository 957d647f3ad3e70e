// The router's own GEMM for a few tokens, by the first cluster. It leaves the logits in the first CTA's shared memory.
//
// A CTA takes 16 experts at a time. Its warps share the hidden size, and their sums are added in a fixed order.
#pragma once

#include "layer.cuh"

class Gate {
  static constexpr int WARPS = THREADS / 32, EXPERTS = 16, STEPS = 4;

  const uint4* const weights;
  const int total, row_vectors;
  float* const sums;  // [warp][token][expert]

  // A lane's 16 bytes are not where mma expects those values of k, but both operands are out of order alike.
  DEVICE void multiply(int first_expert, const uint4* token, float (&sum)[4]) const {
    const uint4* upper = weights + i64(min(first_expert + ptx::lane() / 4, total - 1)) * row_vectors;
    const uint4* lower = weights + i64(min(first_expert + ptx::lane() / 4 + 8, total - 1)) * row_vectors;
    for (int first = threadIdx.x / 32 * 4 * STEPS; first < row_vectors; first += WARPS * 4 * STEPS) {
      uint4 a[STEPS], b[STEPS], x[STEPS];
#pragma unroll
      for (int i = 0; i < STEPS; ++i) {
        const int at = first + 4 * i + ptx::lane() % 4;
        a[i] = upper[at], b[i] = lower[at], x[i] = token[at];
      }
#pragma unroll
      for (int i = 0; i < STEPS; ++i) {
        ptx::mma_bf16(sum, {a[i].x, b[i].x, a[i].y, b[i].y}, {x[i].x, x[i].y});
        ptx::mma_bf16(sum, {a[i].z, b[i].z, a[i].w, b[i].w}, {x[i].z, x[i].w});
      }
    }
  }

 public:
  DEVICE Gate(const void* weights, int total, const Layer& layer, char* shared)
      : weights(static_cast<const uint4*>(weights)), total(total), row_vectors(layer.hidden_blocks * BLOCK / 8),
        sums(reinterpret_cast<float*>(shared)) {}

  DEVICE float* logits() const { return sums + WARPS * GATE_TOKENS * EXPERTS; }  // [token][expert]

  // Only as far as L2, which is right even if an earlier kernel is still writing them.
  DEVICE void prefetch() const {
    for (int expert = blockIdx.x + GATE_CTAS * threadIdx.x; expert < total; expert += GATE_CTAS * THREADS)
      ptx::prefetch_to_l2(weights + i64(expert) * row_vectors, 16 * row_vectors);
  }

  // With `narrow`, the logits are rounded to bf16, as those of a bf16 linear layer are.
  DEVICE void compute(const uint4* x, i64 x_row_vectors, int tokens, bool narrow) const {
    const uint4* token = x + min(ptx::lane() / 4, tokens - 1) * x_row_vectors;
    for (int first = blockIdx.x * EXPERTS; first < total; first += GATE_CTAS * EXPERTS) {
      float sum[4] = {};
      multiply(first, token, sum);
      float* own = sums + (threadIdx.x / 32 * GATE_TOKENS + ptx::lane() % 4 * 2) * EXPERTS + ptx::lane() / 4;
      own[0] = sum[0], own[EXPERTS] = sum[1], own[8] = sum[2], own[EXPERTS + 8] = sum[3];
      __syncthreads();
      if (const int expert = first + threadIdx.x % EXPERTS; threadIdx.x < tokens * EXPERTS && expert < total) {
        float logit = 0;
#pragma unroll
        for (int warp = 0; warp < WARPS; ++warp) logit += sums[warp * GATE_TOKENS * EXPERTS + threadIdx.x];
        const u32 to = __cvta_generic_to_shared(logits() + threadIdx.x / EXPERTS * total + expert);
        ptx::store_in_cluster(ptx::in_cta(to, 0), narrow ? ptx::low_bf16(ptx::pack_bf16(logit, 0)) : logit);
      }
      __syncthreads();
    }
    ptx::sync_cluster();
  }
};
