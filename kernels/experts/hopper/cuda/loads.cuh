// The warps that fill the ring: one draws jobs and loads their weights, and two gather their rows and scales.
//
// Weights depend on no other job, so those of the second GEMM keep flowing while its rows are still being made.
#pragma once

#include "jobs.cuh"

DEVICE void load_weights(const Arguments& args, SharedMemory smem) {
  constexpr int LEAD = 2;  // the stages that are still to be filled when the next job is drawn
  Dispatcher dispatcher(args);
  // Loads beyond what DRAM can serve only queue up, and every small read of a job's end waits behind them. So a stage
  // is loaded only once an earlier one has landed. At first that is one of the round before, which passes at once.
  Ring ring, earlier{u32(STAGES - args.depth), 1};
  for (u32 number = 0;; ++number) {
    bool alone;
    const Job job = dispatcher.next(alone);
    post(smem, number, job);
    if (job.phase == END) return ptx::wait_for_own_copies();

    const bool up = job.phase == UP;
    const TensorMap& map = up ? args.gate_up_map : args.down_map;
    const WeightScales& strides = up ? args.gate_up_strides : args.down_strides;
    const float* scales = (up ? args.gate_up_scales : args.down_scales) + job.expert * strides.expert_stride;
    const int last_block = (up ? 2 * args.layer.width_blocks : args.layer.hidden_blocks) - 1;
    const u64 policy = alone ? ptx::EVICT_FIRST : ptx::EVICT_AS_USUAL;
    int n = job.n_begin, k = job.k_begin;
    auto fill = [&](int count) {
#pragma unroll 1
      for (; count > 0; --count, ring.advance(), earlier.advance()) {
        const int first = up ? n : 2 * n, second = first + (up ? args.layer.width_blocks : 1);
        const u32 landed = smem.weights_landed(ring.stage);
        ptx::wait(smem.weights_landed(earlier.stage), earlier.phase);
        ptx::wait(smem.empty(ring.stage), ring.phase ^ 1);
        if (ptx::lane() < 2) {
          const int at = min(ptx::lane() ? second : first, last_block) * strides.row_stride + k * strides.k_stride;
          ptx::copy_word(smem.weight_scales(ring.stage) + 4 * ptx::lane(), scales + at);
          ptx::arrive_when_words_land(landed);
        }
        __syncwarp();
        if (ptx::elect_one()) {
          ptx::arrive_expecting(landed, 2 * smem.BLOCK_BYTES);
          ptx::tma_load(map, {k * BLOCK, first * BLOCK, job.expert}, smem.weights(ring.stage, 0), landed, policy);
          ptx::tma_load(map, {k * BLOCK, second * BLOCK, job.expert}, smem.weights(ring.stage, 1), landed, policy);
        }
        if (++k == job.k_end) k = job.k_begin, ++n;
      }
    };
    const int stages = (job.n_end - job.n_begin) * (job.k_end - job.k_begin);
    fill(stages - LEAD);
    dispatcher.draw();
    fill(min(stages, LEAD));
  }
}

// One lane's row, and its scales. Those are read four at a time, since rows lie far apart, and each that a load touches
// takes a turn from the tensor cores at shared memory.
class Source {
  const float4* scales;
  float4 held, coming;

 public:
  u32 first_block;

  DEVICE void open(u32 row, u32 k_blocks, const float* all_scales) {
    first_block = row * k_blocks;
    scales = reinterpret_cast<const float4*>(all_scales) + row * ceil_div(k_blocks, 4);
  }

  DEVICE void begin_at(int k) { coming = __ldcg(scales + k / 4); }

  // The blocks are taken in turn, from the one that `begin_at` was given. `next` is the k that comes after these four.
  DEVICE float scale(int k, bool first, int next) {
    if (first || k % 4 == 0) held = coming, begin_at(next);
    return k % 4 < 2 ? (k % 2 ? held.y : held.x) : (k % 2 ? held.w : held.z);
  }
};

// Eight lanes copy a row, swizzled as TMA would have.
DEVICE void copy_rows(u32 to, const char* values, u32 own_block, int count) {
  const int lane = ptx::lane();
  to += lane / 8 * BLOCK + (lane % 8 ^ lane / 8) * 16;
#pragma unroll 1
  for (int first = 0; first < count; first += 16, to += 16 * BLOCK) {
#pragma unroll
    for (int i = 0; i < 4; ++i) {
      const int row = first + 4 * i + lane / 8;
      const u32 block = __shfl_sync(ptx::ALL_LANES, own_block, row);
      if (row < count) ptx::copy_16_bytes((to ^ i % 2 * 64) + 4 * i * BLOCK, values + u64(block) * BLOCK + lane % 8 * 16);
    }
  }
}

// The first GEMM reads tokens through the routing, and the second reads its tile's own inner rows. The warps take turns
// of 32 rows. Rows past the tile's end keep whatever the stage held, and their sums are never written.
DEVICE void gather_rows(const Arguments& args, SharedMemory smem, int warp) {
  constexpr int TURNS = ceil_div(BLOCK_M, 32 * GATHER_WARPS);
  const Layer& layer = args.layer;
  const Scratch scratch{args.scratch, layer};
  auto first_row = [&](int turn) { return 32 * (turn * GATHER_WARPS + warp); };
  Ring ring;
  for (u32 number = 0;; ++number) {
    const Job job = receive(smem, number);
    if (job.phase == END) return ptx::wait_for_own_copies();
    const bool up = job.phase == UP;
    if (!up)
      while (ptx::load_and_acquire(scratch.blocks_ready(job.tile)) < layer.width_blocks) {}
    __syncwarp();

    Source sources[TURNS];
#pragma unroll
    for (int turn = 0; turn < TURNS; ++turn) {
      const int row = job.first_row + min(first_row(turn) + ptx::lane(), job.rows - 1);
      if (up) sources[turn].open(scratch.row_tokens()[row], layer.hidden_blocks, scratch.x_scales());
      else sources[turn].open(row, layer.width_blocks, scratch.inner_scales());
    }
#pragma unroll
    for (Source& source : sources) source.begin_at(job.k_begin);

    const char* values = up ? scratch.x() : scratch.inner();
#pragma unroll 1
    for (int n = job.n_begin; n < job.n_end; ++n) {
#pragma unroll 1
      for (int k = job.k_begin; k < job.k_end; ++k, ring.advance()) {
        ptx::wait(smem.empty(ring.stage), ring.phase ^ 1);
#pragma unroll
        for (int turn = 0; turn < TURNS; ++turn)
          copy_rows(smem.rows(ring.stage) + first_row(turn) * BLOCK, values, sources[turn].first_block + k,
                    min(job.rows - first_row(turn), 32));
        ptx::arrive_when_words_land(smem.rows_landed(ring.stage));
        const int next = (k | 3) + 1 < job.k_end ? (k | 3) + 1 : job.k_begin;
#pragma unroll
        for (int turn = 0; turn < TURNS; ++turn) {
          const float scale = sources[turn].scale(k, k == job.k_begin, next);
          const int row = first_row(turn) + ptx::lane();
          if (row < job.rows) ptx::store_shared(smem.row_scale(ring.stage, row), __float_as_uint(scale));
        }
        __syncwarp();
        if (ptx::lane() == 0) ptx::arrive(smem.rows_landed(ring.stage));
      }
    }
  }
}
