// The two loading warps, which fill the ring: one with B, the other with A and its scales.
//
// Small tiles are multiplied about as fast as one warp can issue their loads, so these loops hold nothing else. Having
// two warps also lets weights flow while the kernel that writes the activations still runs.
#pragma once

#include "scheduler.cuh"

// Calls `fill(tile, k_block, stage)` for every k block of every tile from this one on, as soon as the stage is free.
template <class Fill>
DEVICE Ring fill_ring(const Arguments& args, SharedMemory smem, Scheduler& scheduler, Tile& tile, Fill fill) {
  const KRange k(args);
  Ring ring;
  do {
#pragma unroll 1
    for (int k_block = k.begin; k_block < k.end; ++k_block, ring.advance()) {
      ptx::wait(smem.empty(ring.stage), ring.phase ^ 1);
      fill(tile, k_block, ring.stage);
    }
  } while (scheduler.next(tile));
  return ring;
}

// Each CTA of a pair fetches half of a shared box and delivers it to both.
template <int ROWS> DEVICE void load_shared_half(const TensorMap& map, int3 at, u32 to, u32 barrier, u64 policy) {
  const int skipped = cluster_rank() * (ROWS / 2);
  ptx::tma_load_for_pair(map, {at.x, at.y + skipped, at.z}, to + skipped * BLOCK_K, barrier, policy);
}

// An earlier kernel may yet change the routing, so what is read of it here is only a hint, and goes no further than L2.
DEVICE void prefetch_first_weights(const Arguments& args) {
  const KRange k(args);
  Tile tile;
  if (!Scheduler(args).next(tile) || !ptx::elect_one()) return;
  const int row = tile.n0 + (SHARE_B ? cluster_rank() * (BLOCK_N / 2) : 0);
#pragma unroll 1
  for (int k_block = k.begin; k_block < min(k.begin + STAGES, k.end); ++k_block)
    ptx::tma_prefetch(args.b_map, {k_block * BLOCK_K, row, tile.group});
}

DEVICE void load_weights(const Arguments& args, SharedMemory smem) {
  if (KIND != DENSE && args.constant_weights) prefetch_first_weights(args);
  __syncwarp();
  if (KIND != DENSE || !args.constant_weights) ptx::wait_for_earlier_kernels();

  Scheduler scheduler(args);
  Tile first;
  if (!scheduler.next(first)) return;
  const u64 policy = args.weights_read_once ? ptx::EVICT_FIRST : ptx::EVICT_AS_USUAL;
  Ring ring = fill_ring(args, smem, scheduler, first, [&](const Tile& tile, int k_block, u32 stage) {
    if (!ptx::elect_one()) return;
    const u32 to = smem.b(stage), full = smem.full(stage);
    const int3 at{k_block * BLOCK_K, tile.n0, tile.group};
    ptx::arrive_expecting(full, SharedMemory::B_BYTES);
    if (SHARE_B && tile.same_b) return load_shared_half<BLOCK_N>(args.b_map, at, to, full, policy);
    ptx::tma_load(args.b_map, at, to, full, policy);
    if (SHARE_B)  // the box is half a tile
      ptx::tma_load(args.b_map, {at.x, at.y + BLOCK_N / 2, at.z}, to + SharedMemory::B_BYTES / 2, full, policy);
  });

  // The peer signals this CTA's barriers, so it must outlive the last signal.
  if (PAIR > 1)
    for (int stage = 0; stage < STAGES; ++stage, ring.advance()) ptx::wait(smem.empty(ring.stage), ring.phase ^ 1);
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

template <bool GATHER> DEVICE void load_activations(const Arguments& args, SharedMemory smem) {
  auto take_over = [] { ptx::wait_for_earlier_kernels(), ptx::let_next_kernel_start(); };
  if (KIND != DENSE) take_over();
  Scheduler scheduler(args);
  Tile first;
  const bool any = scheduler.next(first);
  if (KIND == DENSE) take_over();  // no routing was needed to get this far
  if (!any) return;

  const u32 bytes = args.a_rows * BLOCK_K + (GATHER ? 0 : ceil_div(args.a_rows, 4) * 16);
  fill_ring(args, smem, scheduler, first, [&](const Tile& tile, int k_block, u32 stage) {
    if (ptx::elect_one()) {
      const u32 full = smem.full(stage);
      const int3 at{k_block * BLOCK_K, tile.m0, tile.a_plane()};
      ptx::arrive_expecting(full, bytes);
      if (SHARE_A) load_shared_half<BLOCK_M>(args.a_map, at, smem.a(stage), full, ptx::EVICT_AS_USUAL);
      else ptx::tma_load(args.a_map, at, smem.a(stage), full);
      if (!GATHER) ptx::tma_load(args.a_scales_map, {tile.m0, k_block, at.z}, smem.a_scales(stage), full);
    }
    if (GATHER) gather_scales(args, smem, tile, k_block, stage);
  });
}
