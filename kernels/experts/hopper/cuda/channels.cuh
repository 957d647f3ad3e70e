// Where a pair of weight blocks lies among its GEMM's outputs, and what each output takes at the end of k: the scale of
// its channel, and its bias.
#pragma once

#include "dequantize.cuh"
#include "layout.cuh"

class Channels {
  bool paired;  // whether both blocks are for the same outputs, as a gate block and its up block are
  bool up;
  int first, count;
  const float* scales;
  int scale_stride, to_up_scales;
  const u16* biases;
  int to_up_biases;

  DEVICE const float* scale_at(int block, int row) const {
    return scales + block * to_up_scales + min(column(block, row), count - 1) * scale_stride;
  }

  DEVICE const u16* bias_at(int block, int row) const {
    return biases + block * to_up_biases + min(column(block, row), count - 1);
  }

  // Sums past the last output stay zero, since fp8 rows are quantised in whole blocks.
  DEVICE float bias(int block, int row) const {
    const float value = ptx::low_bf16(*bias_at(block, row));
    return has(column(block, row)) ? value : 0;
  }

  // A lane of a tall tile has a quarter of the outputs, so it reads every 32nd and shuffles for the rest.
  template <class Read, class Apply>
  DEVICE static void for_tall(float (&sums)[2][BLOCK / 2], Read read, Apply apply) {
    const u32 own = ptx::kept(ptx::lane() % 4 * 2);  // or ptxas holds all eight source lanes in registers for good
    float held[PAIR / 32];
#pragma unroll
    for (int i = 0; i < PAIR / 32; ++i) held[i] = read(32 * i / BLOCK, 32 * i % BLOCK + ptx::lane());
#pragma unroll
    for (int i = 0; i < PAIR / 4; ++i) {
      const int row = i / 2 * 8 + i % 2;
      const float value = __shfl_sync(ptx::ALL_LANES, held[row / 32], row % 32 + own);
      float* upper = &sums[row / BLOCK][row % BLOCK / 8 * 4 + i % 2];
      apply(upper[0], value), apply(upper[2], value);
    }
  }

 public:
  DEVICE Channels(const Arguments& args, const Job& job, int n) {
    up = job.phase == UP;
    const bool halves = up && args.gated();
    const WeightScales& strides = up ? args.gate_up_strides : args.down_strides;
    paired = halves || (up && BITS == 8);
    first = n * (paired ? BLOCK : PAIR), count = up ? args.width : args.hidden;
    scales = (up ? args.gate_up_scales : args.down_scales) + i64(job.expert) * strides.expert_stride;
    scale_stride = strides.row_stride, to_up_scales = halves ? strides.k_stride : 0;
    to_up_biases = halves ? count : 0;
    biases = job.part ? nullptr : up ? args.gate_up_bias : args.down_bias;
    if (biases) biases += i64(job.expert) * (count + to_up_biases);
  }

  // Of 4-bit weights, a warp has 32 neighbouring rows: 16 in either block.
  DEVICE int column(int block, int row) const {
    return first + (paired ? row : BITS == 4 ? row + row / 16 * 16 + 16 * block : row + BLOCK * block);
  }

  DEVICE bool has(int column) const { return column < count; }

  // The warp that loads weights runs ahead of those that multiply, and brings these into L2 for them.
  DEVICE void prefetch() const {
    const int block = ptx::lane() / 16, row = ptx::lane() % 16 * 8;
    if (PER_CHANNEL) asm volatile("prefetch.global.L2 [%0];" ::"l"(scale_at(block, row)));
    if (biases) asm volatile("prefetch.global.L2 [%0];" ::"l"(bias_at(block, row)));
  }

  // For a tile with the weights on wgmma's 64-row side, in which a lane has two rows of each block.
  template <int VALUES> DEVICE void apply(float (&sums)[2][VALUES], int warp) const {
    // The second GEMM's rows keep their factor until they are summed, which takes far fewer instructions.
    if (!PER_CHANNEL && !biases && (SUM_FACTOR == 1 || !up)) return;
    float factors[4], terms[4] = {};
    const int row = 16 * warp + ptx::lane() / 4;
#pragma unroll
    for (int i = 0; i < 4; ++i) factors[i] = PER_CHANNEL ? *scale_at(i / 2, row + i % 2 * 8) : up ? SUM_FACTOR : 1;
    if (biases) {
#pragma unroll
      for (int i = 0; i < 4; ++i) terms[i] = bias(i / 2, row + i % 2 * 8) * (up ? 1 : 1 / SUM_FACTOR);
    }
#pragma unroll
    for (int i = 0; i < 2 * VALUES; ++i) {
      float& sum = sums[i / VALUES][i % VALUES];
      const int at = i / VALUES * 2 + i / 2 % 2;
      // With a channel's scale it rounds twice, as a tall tile does.
      sum = PER_CHANNEL ? __fmul_rn(sum, factors[at]) + terms[at] : fmaf(sum, factors[at], terms[at]);
    }
  }

  DEVICE void apply_tall(float (&sums)[2][BLOCK / 2]) const {
    if (PER_CHANNEL)
      for_tall(sums, [&](int block, int row) { return *scale_at(block, row); },
               [](float& sum, float scale) { sum = __fmul_rn(sum, scale); });
    if (biases)
      for_tall(sums, [&](int block, int row) { return bias(block, row); }, [](float& sum, float term) { sum += term; });
  }
};

// Two neighbouring values of an inner row in bf16, from an even column on.
DEVICE u32* inner_at(const Arguments& args, int row, int column) {
  return reinterpret_cast<u32*>(Scratch{args.scratch, args.layer}.inner() + 2 * (i64(row) * args.width + column));
}
