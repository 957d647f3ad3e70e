// The warp that draws jobs and loads their weights.
//
// Weights depend on no other job, so those of the second GEMM keep flowing while its rows are still being made.
#pragma once

#include "jobs.cuh"
#if !PLAIN
#include "channels.cuh"

// Asks for one stage of the job's n-th pair of blocks. TMA fills what lies past the weights' edges with zeros.
DEVICE void request_weights(const Arguments& args, SharedMemory smem, const Job& job, int n, int k, u32 stage,
                            u64 policy) {
  const bool up = job.phase == UP;
  const TensorMap& map = up ? args.gate_up_map : args.down_map;
  const u32 landed = smem.weights_landed(stage);
#if BITS == 4
  // These maps count in 8 bytes, and a row of theirs is a warp's units.
  constexpr int UNITS = STAGE_K / 32;
  const int shift = MXFP4 ? 0 : args.group_shift, groups = UNITS >> shift;
  ptx::arrive_expecting(landed, 2 * smem.BLOCK_BYTES + MATH_WARPS * groups * 8 * Group::LANE_BYTES);
  ptx::tma_load(map, {k * UNITS * 64, MATH_WARPS * n, job.expert}, smem.weights(stage), landed, policy);
  ptx::tma_load(up ? args.gate_up_scales_map : args.down_scales_map,
                {(k * UNITS >> shift) * Group::LANE_BYTES, MATH_WARPS * n, job.expert}, smem.group_scales(stage),
                landed);
#else
  int3 first{k * STAGE_K, (up ? n : 2 * n) * BLOCK, job.expert}, second = first;
  const bool single = up && BITS == 8 && !args.gated();
  if (up && args.gated()) first.z *= 2, second.z = first.z + 1;  // each half is a plane, with an edge of its own
  else if (!single) first.y = n * PAIR, second.y = first.y + BLOCK;
  ptx::arrive_expecting(landed, (2 - single) * smem.BLOCK_BYTES);
  ptx::tma_load(map, first, smem.weights(stage, 0), landed, policy);
  if (!single) ptx::tma_load(map, second, smem.weights(stage, 1), landed, policy);
#endif
}
#endif

DEVICE void load_weights(const Arguments& args, SharedMemory smem) {
  PipelineState pipe;
  for (u32 number = 0;; ++number) {
    bool alone;
    const Job job = draw_job(args, alone);
    post(smem, number, job);
    if (job.phase == END) return ptx::wait_for_own_copies();

    const bool up = job.phase == UP;
#if PLAIN
    const TensorMap& map = up ? args.gate_up_map : args.down_map;
#endif
    const WeightScales& strides = up ? args.gate_up_strides : args.down_strides;
    const float* scales = (up ? args.gate_up_scales : args.down_scales) + job.expert * strides.expert_stride;
    const int last_block = (up ? (1 + args.gated()) * args.layer.width_blocks : args.layer.hidden_blocks) - 1;
    const u64 policy = alone ? ptx::EVICT_FIRST : ptx::EVICT_AS_USUAL;
#pragma unroll 1
    for (int n = job.n_begin; n < job.n_end; ++n) {
#if !PLAIN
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
        if (ptx::lane() < SCALE_LANES) {
          const int at = min(ptx::lane() ? second : first, last_block) * strides.row_stride + k * strides.k_stride;
          ptx::copy_word(smem.weight_scales(pipe.stage) + 4 * ptx::lane(), scales + at);
          ptx::arrive_when_words_land(landed);
        }
        __syncwarp();
#if PLAIN
        if (ptx::elect_one()) {
          ptx::arrive_expecting(landed, 2 * smem.BLOCK_BYTES);
          ptx::tma_load(map, {k * BLOCK, first * BLOCK, job.expert}, smem.weights(pipe.stage, 0), landed, policy);
          ptx::tma_load(map, {k * BLOCK, second * BLOCK, job.expert}, smem.weights(pipe.stage, 1), landed, policy);
        }
#else
        if (ptx::elect_one()) request_weights(args, smem, job, n, k, pipe.stage, policy);
#endif
      }
    }
  }
}
