// An expert layer's last kernel. It sums each token's weighted rows in fp32, in the order of its slots.
#include "layer.cuh"

// launch.py packs this struct.
struct Arguments {
  char* scratch;
  const void* weights;
  uint4* out;
  i64 out_row_vectors;
  int bf16_weights;
  int missing_vectors;  // of the last block of a row
  Layer layer;
#if PLAIN
  static constexpr int down_split = 1;
#else
  int down_split;
#endif
};

constexpr int AT_ONCE = 8;  // the top-k of most models

// Four neighbouring lanes each hold one pair of columns of four vectors, and each ends with one whole vector.
DEVICE uint4 trade_pairs(u32 (&pairs)[4]) {
#pragma unroll
  for (int distance = 1; distance <= 2; distance *= 2) {
    const bool upper = ptx::lane() & distance;
#pragma unroll
    for (int i = 0; i < 4; ++i) {
      if (i & distance) continue;
      const u32 theirs = __shfl_xor_sync(ptx::ALL_LANES, upper ? pairs[i] : pairs[i + distance], distance);
      if (upper) pairs[i] = theirs;
      else pairs[i + distance] = theirs;
    }
  }
  return {pairs[0], pairs[1], pairs[2], pairs[3]};
}

// A warp takes one pair of blocks of one token. Without the bound, ptxas would save registers by loading rows in turn.
extern "C" __global__ void __launch_bounds__(THREADS, 8)
tilebook_combine_experts(const __grid_constant__ Arguments args) {
  const Layer& layer = args.layer;
  const Scratch scratch{args.scratch, layer};
  ptx::let_next_kernel_start();
  const u32 piece = blockIdx.x * (THREADS / 32) + ptx::warp(), token = piece / layer.pairs();
  const u32 pair = piece - token * layer.pairs();
  if (token >= layer.tokens) return;

  const u32 stride = 32 * layer.pairs();
  const uint4* column = scratch.rows(0) + 32 * pair + ptx::lane();
  float sums[8] = {};
  for (int first = 0; first < layer.top_k * args.down_split; first += AT_ONCE) {
    // The kernel in front lets this one start only once all before it have ended, so the routing needs no wait.
    int own_row = -1;
    float own_weight = 0;
    if (const int choice = first + ptx::lane() % AT_ONCE; choice < layer.top_k * args.down_split) {
      const int slot = token * layer.top_k + choice / args.down_split;
      own_row = __ldcg(scratch.slot_rows() + slot);
      if (own_row >= 0) own_row += choice % args.down_split * layer.slots();
      own_weight = args.bf16_weights ? ptx::low_bf16(__ldcg(static_cast<const u16*>(args.weights) + slot))
                                       : __ldcg(static_cast<const float*>(args.weights) + slot);
    }
    own_weight = own_row < 0 ? 0 : own_weight;
    int rows[AT_ONCE];
#pragma unroll
    for (int i = 0; i < AT_ONCE; ++i) rows[i] = __shfl_sync(ptx::ALL_LANES, own_row, i);
    ptx::wait_for_earlier_kernels();
    uint4 loaded[AT_ONCE];
#pragma unroll
    for (int i = 0; i < AT_ONCE; ++i) loaded[i] = rows[i] < 0 ? uint4{} : __ldcs(column + u64(u32(rows[i])) * stride);
#pragma unroll
    for (int i = 0; i < AT_ONCE; ++i) {
      const float weight = __shfl_sync(ptx::ALL_LANES, own_weight, i);
#pragma unroll
      for (int j = 0; j < 4; ++j) {
        sums[2 * j] += weight * ptx::low_bf16((&loaded[i].x)[j]);
        sums[2 * j + 1] += weight * ptx::high_bf16((&loaded[i].x)[j]);
      }
    }
    // Nothing reads these rows again, so what L2 still holds of them need never reach DRAM.
    ptx::pin(sums);
    __syncwarp();
    if (own_row >= 0) ptx::discard_line(scratch.rows(own_row) + 32 * pair + ptx::lane() / AT_ONCE * 8);
  }

#pragma unroll
  for (float& sum : sums) sum *= SUM_FACTOR;
  u32 pairs[4];
#pragma unroll
  for (int j = 0; j < 4; ++j)
    pairs[j] = BITS == 8 ? ptx::pack_bf16(sums[2 * j], sums[2 * j + 1]) : ptx::pack_bf16(sums[j], sums[4 + j]);
  const uint4 vector = trade_pairs(pairs);
#if PLAIN
  const int block = 2 * pair + ptx::lane() / 2 % 2, in_block = ptx::lane() / 4 * 2 + ptx::lane() % 2;
  if (block < layer.hidden_blocks) args.out[token * args.out_row_vectors + block * (BLOCK / 8) + in_block] = vector;
#else
  // Of 4-bit weights, a math warp has 32 neighbouring rows.
  const int lane = ptx::lane(), at = 32 * pair + (BITS == 4 ? lane : lane / 2 % 2 * 16 + lane / 4 * 2 + lane % 2);
  if (at < layer.hidden_blocks * (BLOCK / 8) - args.missing_vectors)
    args.out[token * args.out_row_vectors + at] = vector;
#endif
}
