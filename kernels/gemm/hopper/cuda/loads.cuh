// The two loading warps, which fill the pipeline: one with B, the other with A and its scales.
//
// Small tiles are multiplied about as fast as one warp can issue their loads, so these loops hold little else.
// Having two warps also lets weights flow while the kernel that writes the activations still runs.
#pragma once

#include "scheduler.cuh"

// Calls `fill(tile, k_block, stage)` for every k block of every tile from this one on, as soon as the stage is free.
template <class Fill>
DEVICE PipelineState fill_stages(const Arguments& args, SharedMemory smem, Scheduler& scheduler, Tile& tile,
                                 Fill fill) {
  const KRange k(args);
  PipelineState pipe;
  do {
#pragma unroll 1
    for (int k_block = k.begin; k_block < k.end; ++k_block, pipe.advance(args.stages)) {
      ptx::wait(smem.empty(pipe.stage), pipe.phase ^ 1);
      fill(tile, k_block, pipe.stage);
    }
  } while (scheduler.next(tile));
  return pipe;
}

// Each CTA of a pair fetches half of a shared box and delivers it to both.
// `gap` is the rows that lie between the halves in the tensor.
template <int ROWS>
DEVICE void load_shared_half(const TensorMap& map, int3 at, int gap, u32 to, u32 barrier, u64 policy) {
  const int skipped = ptx::cluster_rank() * (ROWS / 2), row = at.y + skipped + ptx::cluster_rank() * gap;
  ptx::tma_load_for_pair(map, {at.x, row, at.z}, to + skipped * BLOCK_K, barrier, policy);
}

// Spaces early loads out to the rate at which DRAM delivers. All at once, they would queue there for microseconds, and
// hold up every load of the kernel that this one waits for.
class Pace {
  const u32 waited;
  u32 interval, due = ptx::cycles();

 public:
  DEVICE Pace(const Arguments& args, SharedMemory smem) : waited(smem.waited()), interval(args.pace) {}

  // Returns true when the next load is due, and false as soon as loads are no longer early.
  DEVICE bool rest() {
    if (!interval) return false;
    due += interval;
    while (!ptx::uniform(ptx::has_passed(waited, 0)))
      if (int(ptx::cycles() - due) >= 0) return true;
    interval = 0;
    return false;
  }
};

// An earlier kernel may yet change the routing, so what is read of it here is only a hint, and goes no further than L2.
DEVICE void prefetch_first_weights(const Arguments& args, Pace& pace) {
  const KRange k(args);
  Tile tile;
  if (!Scheduler(args).next(tile)) return;
  const int row = tile.n0 + (ptx::cluster_rank() & shares_b(args)) * (BLOCK_N / 2);
#pragma unroll 1
  for (int k_block = k.begin; k_block < min(k.begin + args.stages, k.end); ++k_block) {
    if (ptx::elect_one()) ptx::tma_prefetch(args.b_map, {k_block * BLOCK_K, row, tile.group});
    if (!pace.rest()) break;
  }
}

// A loader that writes to its peer first waits for the peer's barriers to exist. No stage is full before that, so the
// math warps, which signal the peer too, need not wait themselves.
template <bool SHARED> DEVICE void load_weights(const Arguments& args, SharedMemory smem) {
  Pace pace(args, smem);
  if (KIND != DENSE && args.constant_weights) prefetch_first_weights(args, pace);
  __syncwarp();
  if (KIND != DENSE || !args.constant_weights) ptx::wait_for_earlier_kernels();

  Scheduler scheduler(args);
  Tile first;
  if (!scheduler.next(first)) return;
  const u64 usual_policy = args.weights_read_once ? ptx::EVICT_FIRST : ptx::EVICT_AS_USUAL;
  if (SHARED) ptx::cluster_wait();
  PipelineState pipe = fill_stages(args, smem, scheduler, first, [&](const Tile& tile, int k_block, u32 stage) {
    const u64 policy = KIND == MASKED && tile.alone ? ptx::EVICT_FIRST : usual_policy;
    if (ptx::elect_one()) {
      const u32 to = smem.b(stage), full = smem.full(stage);
      // A gated tile takes the same rows of gate_proj and of up_proj, which are the halves of B.
      const int3 at{k_block * BLOCK_K, tile.n0 >> GATED, tile.group};
      const int gap = GATED ? (args.n - BLOCK_N) / 2 : 0;
      ptx::arrive_expecting(full, SharedMemory::B_BYTES);
      if (SHARED && tile.same_b) {
        load_shared_half<BLOCK_N>(args.b_map, at, gap, to, full, policy);
      } else {
        ptx::tma_load(args.b_map, at, to, full, policy);
        const int3 lower{at.x, at.y + BLOCK_N / 2 + gap, at.z};
        if (SHARED || GATED)  // the box is half a tile
          ptx::tma_load(args.b_map, lower, to + SharedMemory::B_BYTES / 2, full, policy);
      }
    }
    if (KIND == DENSE) pace.rest();
  });

  // The peer signals this CTA's barriers, so it must outlive the last signal.
  if (is_pair(args))
#pragma unroll 1
    for (int stage = 0; stage < args.stages; ++stage, pipe.advance(args.stages))
      ptx::wait(smem.empty(pipe.stage), pipe.phase ^ 1);
}

// All lanes copy scales word by word, whatever their strides, and arrive on the stage's barrier as their words land.
DEVICE void gather_scales(const Arguments& args, SharedMemory smem, const Tile& tile, int k_block, u32 stage) {
  const float* column = args.a_scales + tile.a_plane() * args.a_scales_group_stride + k_block * args.a_scales_k_stride;
#pragma unroll 1
  for (int first = 0; first < min(BLOCK_M, tile.rows); first += 32)
    if (const int row = first + ptx::lane(); row < min(BLOCK_M, tile.rows))
      ptx::copy_word(smem.a_scales(stage) + 4 * row, column + (tile.m0 + row) * args.a_scales_row_stride);
  ptx::arrive_when_words_land(smem.full(stage));
}

template <bool SHARED, bool GATHER> DEVICE void load_activations_as(const Arguments& args, SharedMemory smem) {
  auto take_over = [&] {
    ptx::wait_for_earlier_kernels();
    if (ptx::elect_one()) ptx::arrive(smem.waited());
    ptx::let_next_kernel_start();
  };
  if (KIND != DENSE) take_over();
  Scheduler scheduler(args);
  Tile first;
  const bool any = scheduler.next(first);
  const u32 bytes = args.a_rows * BLOCK_K + (GATHER || !BLOCKWISE ? 0 : ceil_div(args.a_rows, 4) * 16);
  if (SHARED) ptx::cluster_wait();
  if (KIND == DENSE) take_over();  // no routing was needed to get this far
  if (!any) return;

  fill_stages(args, smem, scheduler, first, [&](const Tile& tile, int k_block, u32 stage) {
    if (ptx::elect_one()) {
      const u32 full = smem.full(stage);
      const int3 at{k_block * BLOCK_K, tile.m0, tile.a_plane()};
      ptx::arrive_expecting(full, bytes);
      if (SHARED) load_shared_half<BLOCK_M>(args.a_map, at, 0, smem.a(stage), full, ptx::EVICT_AS_USUAL);
      else ptx::tma_load(args.a_map, at, smem.a(stage), full);
      if (!GATHER && BLOCKWISE) ptx::tma_load(args.a_scales_map, {tile.m0, k_block, at.z}, smem.a_scales(stage), full);
    }
    if (GATHER) gather_scales(args, smem, tile, k_block, stage);
  });
}

// Each way of loading has its own copy of the loop, which then has no branches.
template <bool GATHER> DEVICE void load_activations(const Arguments& args, SharedMemory smem) {
  if (shares_a(args)) load_activations_as<true, GATHER>(args, smem);
  else load_activations_as<false, GATHER>(args, smem);
}

DEVICE void load(const Arguments& args, SharedMemory smem, bool weights) {
  if (weights && shares_b(args)) load_weights<true>(args, smem);
  else if (weights) load_weights<false>(args, smem);
  else if (BLOCKWISE && args.gather_scales) load_activations<true>(args, smem);
  else load_activations<false>(args, smem);
}
