// A router's own GEMM, for the few tokens at which a library's would be all latency.
//
// A CTA takes some experts and 8 tokens. Its warps share the hidden size, and their sums are added in a fixed order.
#include "layer.cuh"

// prepare.py packs this struct.
struct Arguments {
  float* logits;
  const uint4* x;
  const uint4* weights;
  i64 x_row_vectors;
  int tokens, total, row_vectors;
  int round_to_bf16;  // whether the logits are rounded to bf16, as those of a bf16 linear layer are
};

constexpr int WARPS = THREADS / 32, STEPS = 8;

extern "C" __global__ void __launch_bounds__(THREADS, 1) tilebook_gate_experts(const __grid_constant__ Arguments args) {
  __shared__ float2 sums[WARPS][32];
  ptx::let_next_kernel_start();
  const int line = ptx::lane() / 4, expert = blockIdx.x * EXPERTS + line, token = blockIdx.y * 8 + line;
  const bool has_expert = line < EXPERTS && expert < args.total;
  const uint4 *weights = args.weights + i64(expert) * args.row_vectors, *x = args.x + token * args.x_row_vectors;
  // Only as far as L2, which is right even if an earlier kernel is still writing them.
  if (has_expert && threadIdx.x == 4 * line) ptx::prefetch_to_l2(weights, 16 * args.row_vectors);
  ptx::wait_for_earlier_kernels();

  // A lane's 16 bytes are not where mma expects those values of k, but both operands are out of order alike.
  float sum[4] = {};
  for (int first = threadIdx.x / 32 * 4; first < args.row_vectors; first += 4 * WARPS * STEPS) {
    uint4 a[STEPS], b[STEPS];
#pragma unroll
    for (int i = 0; i < STEPS; ++i) {
      const int at = first + 4 * WARPS * i + ptx::lane() % 4;
      a[i] = at < args.row_vectors && token < args.tokens ? x[at] : uint4{};
      b[i] = at < args.row_vectors && has_expert ? weights[at] : uint4{};
    }
#pragma unroll
    for (int i = 0; i < STEPS; ++i) {
      ptx::mma_bf16(sum, {a[i].x, 0, a[i].y, 0}, {b[i].x, b[i].y});
      ptx::mma_bf16(sum, {a[i].z, 0, a[i].w, 0}, {b[i].z, b[i].w});
    }
  }
  sums[threadIdx.x / 32][ptx::lane()] = {sum[0], sum[1]};
  __syncthreads();

  // Each warp's sums are now a matrix of 8 tokens by 8 experts.
  const int own_token = blockIdx.y * 8 + threadIdx.x / 8, own_expert = blockIdx.x * EXPERTS + threadIdx.x % 8;
  if (threadIdx.x >= 64 || threadIdx.x % 8 >= EXPERTS || own_token >= args.tokens || own_expert >= args.total) return;
  float logit = 0;
#pragma unroll
  for (const float2* part : sums) logit += (&part->x)[threadIdx.x];
  args.logits[own_token * args.total + own_expert] =
      args.round_to_bf16 ? ptx::low_bf16(ptx::pack_bf16(logit, 0)) : logit;
}
