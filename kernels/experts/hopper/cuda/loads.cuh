// The warps that fill the pipeline: one draws jobs and loads their weights, and two gather their rows and scales.
//
// Weights depend on no other job, so those of the second GEMM keep flowing while its rows are still being made.
#pragma once

#include "jobs.cuh"

DEVICE void load_weights(const Arguments& args, SharedMemory smem) {
  PipelineState pipe;
  for (u32 number = 0;; ++number) {
    bool alone;
    const Job job = draw_job(args, alone);
    post(smem, number, job);
    if (job.phase == END) return ptx::wait_for_own_copies();

    const bool up = job.phase == UP;
    const TensorMap& map = up ? args.gate_up_map : args.down_map;
#ifndef PER_CHANNEL
    const WeightScales& strides = up ? args.gate_up_strides : args.down_strides;
    const float* scales = (up ? args.gate_up_scales : args.down_scales) + job.expert * strides.expert_stride;
    const int last_block = (up ? 2 * args.layer.width_blocks : args.layer.hidden_blocks) - 1;
#endif
    const u64 policy = alone ? ptx::EVICT_FIRST : ptx::EVICT_AS_USUAL;
#pragma unroll 1
    for (int n = job.n_begin; n < job.n_end; ++n) {
#ifdef PER_CHANNEL
      Channels(args, job, n).prefetch();
#endif
#pragma unroll 1
      for (int k = job.k_begin; k < job.k_end; ++k, pipe.advance()) {
        const int first = up ? n : 2 * n, second = first + (up ? args.layer.width_blocks : 1);
        const u32 landed = smem.weights_landed(pipe.stage);
        // Loads beyond what DRAM can serve only queue up, and every small read at a job's end waits behind them. So
        // an earlier stage must have landed. At first that is one of the round before, which passes at once.
        const PipelineState earlier = pipe.back(up ? args.up_depth : args.down_depth);
        ptx::wait(smem.weights_landed(earlier.stage), earlier.phase);
        ptx::wait(smem.empty(pipe.stage), pipe.phase ^ 1);
        if (ptx::lane() < 2) {
#ifndef PER_CHANNEL
          const int at = min(ptx::lane() ? second : first, last_block) * strides.row_stride + k * strides.k_stride;
          ptx::copy_word(smem.weight_scales(pipe.stage) + 4 * ptx::lane(), scales + at);
#endif
          ptx::arrive_when_words_land(landed);
        }
        __syncwarp();
        if (ptx::elect_one()) {
          ptx::arrive_expecting(landed, 2 * smem.BLOCK_BYTES);
          ptx::tma_load(map, {k * BLOCK, first * BLOCK, job.expert}, smem.weights(pipe.stage, 0), landed, policy);
          ptx::tma_load(map, {k * BLOCK, second * BLOCK, job.expert}, smem.weights(pipe.stage, 1), landed, policy);
        }
      }
    }
  }
}

// The first GEMM reads tokens through the routing, and the second reads its tile's own inner rows. Rows past the tile's
// end keep whatever the stage held, and their sums are never written.
//
// A stage must be filled in the time that it takes to multiply, so all addresses are worked out once for a job.
class Gather {
  static constexpr int THREADS = 32 * GATHER_WARPS, AT_ONCE = THREADS / 8;  // eight lanes copy a row
  static constexpr int COPIES = BLOCK_M / AT_ONCE, SCALES = ceil_div(BLOCK_M, THREADS);

  const SharedMemory smem;
  const int thread, rows;
  const char* values;
  const float4* scales;
  u32 first_blocks[COPIES], first_scales[SCALES];

 public:
  // Those of four k blocks. Rows lie far apart, so a load of their scales takes as long for four as for one.
  struct Scales {
    float4 of_row[SCALES];
  };

  DEVICE Gather(Scratch scratch, SharedMemory smem, const Job& job, int thread)
      : smem(smem), thread(thread), rows(job.rows) {
    const bool up = job.phase == UP;
    const u32 k_blocks = up ? scratch.layer.hidden_blocks : scratch.layer.width_blocks;
    values = (up ? scratch.x() : scratch.inner()) + thread % 8 * 16;
    scales = reinterpret_cast<const float4*>(up ? scratch.x_scales() : scratch.inner_scales());
    auto source = [&](int row) {
      row = job.first_row + min(row, rows - 1);
      return up ? scratch.row_tokens()[row] : row;
    };
#pragma unroll
    for (int i = 0; i < SCALES; ++i) first_scales[i] = source(thread + i * THREADS) * ceil_div(k_blocks, 4);
#pragma unroll
    for (int i = 0; i < COPIES; ++i) first_blocks[i] = source(thread / 8 + i * AT_ONCE) * k_blocks;
  }

  DEVICE Scales read_scales(u32 k) const {
    Scales four;
#pragma unroll
    for (int i = 0; i < SCALES; ++i) four.of_row[i] = __ldcg(scales + first_scales[i] + k / 4);
    return four;
  }

  // Rows are swizzled as TMA would have them.
  DEVICE void fill(u32 stage, u32 k, const Scales& four, int in_four) const {
    const u32 to = smem.rows(stage) + thread / 8 * BLOCK + (thread % 8 ^ thread / 8) * 16;
    const char* from = values + k * BLOCK;
#pragma unroll
    for (int i = 0; i < COPIES; ++i)
      if (thread / 8 < rows - i * AT_ONCE) ptx::copy_16_bytes(to + i * AT_ONCE * BLOCK, from, first_blocks[i]);
    ptx::arrive_when_words_land(smem.rows_landed(stage));
#pragma unroll
    for (int i = 0; i < SCALES; ++i)
      if (const int row = thread + i * THREADS; row < rows)
        ptx::store_shared(smem.row_scale(stage, row), __float_as_uint((&four.of_row[i].x)[in_four]));
    __syncwarp();
    if (ptx::lane() == 0) ptx::arrive(smem.rows_landed(stage));
  }
};

DEVICE void gather_rows(const Arguments& args, SharedMemory smem, int warp) {
  const Scratch scratch{args.scratch, args.layer};
  PipelineState pipe;
  for (u32 number = 0;; ++number) {
    const Job job = receive(smem, number);
    if (job.phase == END) return ptx::wait_for_own_copies();
    const Gather gather(scratch, smem, job, 32 * warp + ptx::lane());
    if (job.phase == DOWN)
      while (ptx::load_and_acquire(scratch.blocks_ready(job.tile)) < args.layer.width_blocks) {}
    __syncwarp();

    Gather::Scales coming = gather.read_scales(job.k_begin);
#pragma unroll 1
    for (int n = job.n_begin; n < job.n_end; ++n) {
#pragma unroll 1
      for (int first = job.k_begin & ~3; first < job.k_end; first += 4) {
        const Gather::Scales held = coming;
        coming = gather.read_scales(first + 4 < job.k_end ? first + 4 : job.k_begin);
#pragma unroll
        for (int i = 0; i < 4; ++i) {
          if (first + i < job.k_begin || first + i >= job.k_end) continue;
          ptx::wait(smem.empty(pipe.stage), pipe.phase ^ 1);
          gather.fill(pipe.stage, first + i, held, i);
          pipe.advance();
        }
      }
    }
  }
}
