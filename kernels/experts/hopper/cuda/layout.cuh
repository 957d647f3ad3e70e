// The main kernel's arguments, its pieces of work, and where things lie in shared memory.
#pragma once

#include "activation.cuh"
#include "layer.cuh"

struct WeightScales {
  int expert_stride, row_stride, k_stride;
};

// launch.py packs this struct.
struct Arguments {
  TensorMap gate_up_map, down_map;
#if !PLAIN
  TensorMap gate_up_scales_map, down_scales_map;  // of 4-bit weights
  const char* x;                                  // read in place if it stays bf16
  const u16* gate_up_bias;
  const u16* down_bias;
#endif
  char* scratch;
  const float* gate_up_scales;
  const float* down_scales;
  Layer layer;
  WeightScales gate_up_strides, down_strides;
  int span;  // the pairs of blocks in a job of the second GEMM
  int up_depth, down_depth;  // the most stages whose weights are on their way at one time
#if PLAIN
  static constexpr int down_split = 1;

  DEVICE bool gated() const { return true; }
#else
  int hidden, width, x_row_bytes;
  int group_shift;  // an int4 group has 32 << group_shift values
  int down_split;   // the parts of the second GEMM's k, each of which gives a slot a row of its own
  Activation activation;

  DEVICE bool gated() const { return activation.function != RELU2; }
#endif

  // The stages that it takes to go through k.
#if BITS == 8
  DEVICE int steps(bool up) const { return up ? layer.hidden_blocks : layer.width_blocks; }
#else
  DEVICE int steps(bool up) const { return ceil_div(up ? hidden : width, STAGE_K); }
#endif
};

constexpr int MATH_WARPS = 8, GATHER_WARPS = 2;
constexpr int SCALE_LANES = BITS == 8 && !PER_CHANNEL ? 2 : 0;  // each copies the scale of a block of weights

enum Phase { UP, DOWN, END };

// A tile times some weights, over one part of k. In the first GEMM those are one gate block and its up block, and in
// the second some pairs of blocks. Without a gate the first takes a pair too, or in fp8 the one block that a warp can
// quantise.
struct Job {
  int expert, first_row, rows, tile;
  int phase, part;
  int n_begin, n_end, k_begin, k_end;
};

// config.py counts these bytes.
struct SharedMemory {
  static constexpr int BLOCK_BYTES = BLOCK * STAGE_K * BITS / 8;
  static constexpr int SLABS = BITS == 8 ? 1 : STAGE_K / 64;  // of 128 bytes of each row, which is what a swizzle spans
  static constexpr int STAGED_ROW_BYTES = BITS == 8 ? 2 * BLOCK : 0, SCALE_BYTES = BITS == 8 ? 4 * BLOCK_M + 16 : 0;
  static constexpr int JOBS = 4, JOB_BYTES = 64;

  u32 base;

  DEVICE u32 weights(u32 stage, int block = 0) const { return base + stage * STAGE_BYTES + block * BLOCK_BYTES; }
  DEVICE u32 rows(u32 stage) const { return weights(stage, 2); }
  DEVICE u32 group_scales(u32 stage) const { return rows(stage) + SLABS * BLOCK_M * BLOCK; }  // of 4-bit weights

  // Activated rows in bf16, as pieces of 16 columns that are swizzled to keep clear of bank conflicts. A piece's word i
  // has its columns i and i + 8.
  DEVICE u32 staged(u32 row, u32 piece) const {
    return weights(STAGES) + row * STAGED_ROW_BYTES + 32 * (piece ^ row / 2 % 4);
  }

  // The scales of rows r, r + 1, r + 8 and r + 9 are one vector, which is what a lane of a short tile needs.
  static constexpr int EIGHT_SCALES_ON = 8;
  DEVICE u32 row_scale(u32 stage, u32 row) const {
    return staged(BLOCK_M, 0) + stage * SCALE_BYTES + 4 * (row & ~14 | row << 1 & 12 | row >> 2 & 2);
  }
  DEVICE u32 weight_scales(u32 stage) const { return row_scale(stage, BLOCK_M); }

  DEVICE u32 job(u32 number) const { return row_scale(STAGES, 0) + number % JOBS * JOB_BYTES; }
  DEVICE u32 posted(u32 number) const { return job(number) + 32; }      // the job is there to be read
  DEVICE u32 multiplied(u32 number) const { return job(number) + 40; }  // the math warps are done with it
  DEVICE u32 finished(u32 number) const { return job(number) + 48; }    // its place, and the staged rows, are free
  DEVICE static u32 phase_of(u32 number) { return number / JOBS % 2; }

  DEVICE u32 weights_landed(u32 stage) const { return job(0) + JOBS * JOB_BYTES + 24 * stage; }
  DEVICE u32 rows_landed(u32 stage) const { return weights_landed(stage) + 8; }
  DEVICE u32 empty(u32 stage) const { return weights_landed(stage) + 16; }  // every reader is done with it
};

// A position in the pipeline's stages. Each warp keeps its own.
struct PipelineState {
  u32 stage = 0, phase = 0;

  DEVICE void advance() {
    if (++stage == STAGES) stage = 0, phase ^= 1;
  }

  DEVICE PipelineState back(u32 steps) const {
    return stage < steps ? PipelineState{stage + STAGES - steps, phase ^ 1} : PipelineState{stage - steps, phase};
  }
};
