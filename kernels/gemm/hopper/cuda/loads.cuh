// The loading warp: fills the ring with tiles of A and B and with A's scales.
#pragma once

#include "scheduler.cuh"

// GATHER: all lanes copy A's scales word by word, whatever their strides. Otherwise one lane drives TMA alone.
template <bool GATHER> class Loader {
  const Arguments& args;
  const SharedMemory smem;
  const KRange k;
  Ring ring;

  // Each CTA of a pair fetches half of a shared box and delivers it to both.
  template <int ROWS> DEVICE static void load_shared_half(const TensorMap& map, int3 at, u32 to, u32 barrier) {
    const int skipped = cluster_rank() * (ROWS / 2);
    ptx::tma_load_for_pair(map, {at.x, at.y + skipped, at.z}, to + skipped * BLOCK_K, barrier);
  }

  // The first load of a stage also tells the barrier how many bytes make it full.
  DEVICE void load_weights(const Tile& tile, int k_block, u32 stage) const {
    const u32 to = smem.b(stage), full = smem.full(stage);
    const int3 at{k_block * BLOCK_K, tile.n0, tile.group};
    ptx::arrive_expecting(full, SharedMemory::TILE_BYTES + (GATHER ? 0 : BLOCK_M * 4));
    if (SHARE_B && tile.same_b) return load_shared_half<BLOCK_N>(args.b_map, at, to, full);
    ptx::tma_load(args.b_map, at, to, full);
    if (SHARE_B) ptx::tma_load(args.b_map, {at.x, at.y + BLOCK_N / 2, at.z}, to + SharedMemory::B_BYTES / 2, full);
  }

  DEVICE void load_activations(const Tile& tile, int k_block, u32 stage) const {
    const u32 full = smem.full(stage);
    const int3 at{k_block * BLOCK_K, tile.m0, tile.a_plane()};
    if (SHARE_A) load_shared_half<BLOCK_M>(args.a_map, at, smem.a(stage), full);
    else ptx::tma_load(args.a_map, at, smem.a(stage), full);
    if (!GATHER) ptx::tma_load(args.a_scales_map, {tile.m0, k_block, at.z}, smem.a_scales(stage), full);
  }

  DEVICE void gather_scales(const Tile& tile, int k_block, u32 stage) const {
    const float* column =
        args.a_scales + tile.a_plane() * args.a_scales_group_stride + k_block * args.a_scales_k_stride;
#pragma unroll 1
    for (int row = ptx::lane(); row < min(BLOCK_M, tile.rows); row += 32)
      ptx::copy_word(smem.a_scales(stage) + 4 * row, column + (tile.m0 + row) * args.a_scales_row_stride);
    ptx::arrive_when_words_land(smem.full(stage));
  }

  // Constant weights are fetched while earlier kernels still run. Returns how many stages have theirs.
  DEVICE int load_weights_early() const {
    Tile tile;
    if (!args.constant_weights || !Scheduler(args).next(tile)) return 0;
    const int count = min(STAGES, k.end - k.begin);
    if (ptx::elect_one()) {
#pragma unroll 1
      for (int stage = 0; stage < count; ++stage) {
        if (KIND == DENSE) load_weights(tile, k.begin + stage, stage);
        else prefetch_weights(tile, k.begin + stage);
      }
    }
    return KIND == DENSE ? count : 0;
  }

  // An earlier kernel may yet change the routing, so what was read of it is only a hint, and goes no further than L2.
  DEVICE void prefetch_weights(const Tile& tile, int k_block) const {
    const int skipped = SHARE_B ? cluster_rank() * (BLOCK_N / 2) : 0;
    ptx::tma_prefetch(args.b_map, {k_block * BLOCK_K, tile.n0 + skipped, tile.group});
  }

 public:
  DEVICE Loader(const Arguments& args, SharedMemory smem) : args(args), smem(smem), k(args) {}

  DEVICE void run() {
    int early = load_weights_early();
    ptx::wait_for_earlier_kernels();
    ptx::let_next_kernel_start();

    Scheduler scheduler(args);
    for (Tile tile; scheduler.next(tile);) {
#pragma unroll 1
      for (int k_block = k.begin; k_block < k.end; ++k_block, --early, ring.advance()) {
        if (early <= 0) ptx::wait(smem.empty(ring.stage), ring.phase ^ 1);
        if (ptx::elect_one()) {
          if (early <= 0) load_weights(tile, k_block, ring.stage);
          load_activations(tile, k_block, ring.stage);
        }
        if (GATHER) gather_scales(tile, k_block, ring.stage);
      }
    }

    // The peer signals this CTA's barriers, so it must outlive the last signal.
    if (PAIR > 1)
      for (int stage = 0; stage < STAGES; ++stage, ring.advance()) ptx::wait(smem.empty(ring.stage), ring.phase ^ 1);
  }
};
