// Three ways to write a tile's sums as bf16. `store` is told whether another tile follows, and `finish` ends the CTA.
#pragma once

#include "scheduler.cuh"

// Writes the 16x8 fragment whose corner is at (x, y) of the tile straight from registers.
DEVICE void store_fragment(const Arguments& args, const Tile& tile, int x, int y, const float* values) {
  u16* corner = args.d + tile.a_plane() * args.d_group_stride + tile.m0 * args.d_row_stride + tile.n0;
#pragma unroll
  for (int half = 0; half < 2; ++half) {
    u32 pair = ptx::pack_bf16(values[2 * half], values[2 * half + 1]);
    if (SWAP) pair = ptx::transpose_8x8(pair);
    const int row = (SWAP ? y : x + 8 * half) + ptx::lane() / 4;
    const int column = (SWAP ? x + 8 * half : y) + ptx::lane() % 4 * 2;
    if (row < tile.rows && tile.n0 + column < args.n)
      *reinterpret_cast<u32*>(corner + row * args.d_row_stride + column) = pair;
  }
}

// For swapped tiles, which have too few rows to be worth staging.
struct DirectEpilogue {
  const Arguments& args;
  const SharedMemory smem;
  const int warp;

  DEVICE void store(const Tile& tile, const Slab (&sums)[SLABS], bool) const {
#pragma unroll
    for (int slab = 0; slab < SLABS; ++slab)
#pragma unroll
      for (int i = 0; i < FRAGMENTS; ++i) store_fragment(args, tile, warp_x(warp, slab), 8 * i, &sums[slab][4 * i]);
  }

  DEVICE void finish() const {}
};

// Each warp stages its own 16 rows in shared memory and hands them to TMA, with no barrier between warps.
struct StagedEpilogue {
  static constexpr int STRIP_BYTES = 16 * SLAB_Y * 2, BOX_BYTES = 16 * STORE_COLUMNS * 2;

  const Arguments& args;
  const SharedMemory smem;
  const int warp;

  // Lays a strip out as boxes of STORE_COLUMNS columns, swizzled as the tensor map says, free of bank conflicts.
  DEVICE static void stage(u32 strip, const Slab& sum) {
#pragma unroll
    for (int i = 0; i < FRAGMENTS; i += 2) {
      const bool two = i + 1 < FRAGMENTS;
      const u32 column = 8 * (two ? i + ptx::lane() / 16 : i), row = ptx::lane() % 16;
      u32 address = strip + column / STORE_COLUMNS * BOX_BYTES + 2 * (row * STORE_COLUMNS + column % STORE_COLUMNS);
      address ^= (address >> 7 & (STORE_COLUMNS / 8 - 1)) << 4;
      if (two) ptx::store_fragments<2>(address, &sum[4 * i]);
      else ptx::store_fragments<1>(address, &sum[4 * i]);
    }
  }

  DEVICE void store(const Tile& tile, const Slab (&sums)[SLABS], bool) const {
#pragma unroll
    for (int slab = 0; slab < SLABS; ++slab) {
      if (slab % STAGED_SLABS == 0) {
        ptx::wait_until_stores_have_read();
        __syncwarp();
      }
      const u32 strip = smem.output() + (warp * STAGED_SLABS + slab % STAGED_SLABS) * STRIP_BYTES;
      stage(strip, sums[slab]);
      ptx::fence_for_copy_engine();
      __syncwarp();
      const int box = ptx::lane(), row = warp_x(warp, slab);
      if (box < SLAB_Y / STORE_COLUMNS && row < tile.rows) {
        const int3 at{tile.n0 + slab_y(slab) + box * STORE_COLUMNS, tile.m0 + row, tile.a_plane()};
        ptx::tma_store(args.d_map, at, strip + box * BOX_BYTES);
      }
      __syncwarp();
    }
  }

  DEVICE void finish() const { ptx::wait_until_stores_have_read(); }
};

// The CTAs of a cluster hold sums over parts of k. Fragments are dealt out to them in turn, and each adds up its own
// in the order of their ranks, so that the result is the same on every run.
struct SplitEpilogue {
  static constexpr int TILE_FRAGMENTS = MATH_WARPS * SLABS * FRAGMENTS, FRAGMENT_BYTES = 16 * 8 * 4;

  const Arguments& args;
  const SharedMemory smem;
  const int warp;
  u32 tiles_done = 0;

  // Where a CTA keeps what `rank` sends of the slot-th fragment that it owns.
  DEVICE u32 inbox(u32 slot, u32 rank) const {
    return smem.output() + (slot * SPLIT_K + rank) * FRAGMENT_BYTES + ptx::lane() * 16;
  }

  DEVICE void scatter(const Slab (&sums)[SLABS]) const {
#pragma unroll
    for (int i = 0; i < SLABS * FRAGMENTS; ++i) {
      const u32 fragment = i * MATH_WARPS + warp, owner = fragment % SPLIT_K;
      ptx::send(ptx::in_cta(inbox(fragment / SPLIT_K, cluster_rank()), owner),
                ptx::in_cta(smem.partials_landed(), owner), &sums[i / FRAGMENTS][i % FRAGMENTS * 4]);
    }
  }

  DEVICE void add_and_store(const Tile& tile) const {
#pragma unroll 4
    for (u32 slot = warp; slot * SPLIT_K + cluster_rank() < TILE_FRAGMENTS; slot += MATH_WARPS) {
      float total[4] = {};
#pragma unroll
      for (int rank = 0; rank < SPLIT_K; ++rank) {
        const float4 part = ptx::load_shared_4(inbox(slot, rank));
        total[0] += part.x, total[1] += part.y, total[2] += part.z, total[3] += part.w;
      }
      const u32 fragment = slot * SPLIT_K + cluster_rank(), i = fragment / MATH_WARPS, slab = i / FRAGMENTS;
      store_fragment(args, tile, warp_x(fragment % MATH_WARPS, slab), slab_y(slab) + i % FRAGMENTS * 8, total);
    }
  }

  DEVICE void store(const Tile& tile, const Slab (&sums)[SLABS], bool more) {
    // The other CTAs can receive once their barriers exist, and again once they have read the last tile's sums.
    if (tiles_done == 0) ptx::cluster_wait();
    else ptx::wait(smem.partials_read(), (tiles_done - 1) % 2);
    if (threadIdx.x == 0) {
      const u32 owned = ceil_div(TILE_FRAGMENTS - cluster_rank(), SPLIT_K);
      ptx::arrive_expecting(smem.partials_landed(), owned * SPLIT_K * FRAGMENT_BYTES);
    }
    scatter(sums);
    ptx::wait_for_cluster(smem.partials_landed(), tiles_done++ % 2);
    add_and_store(tile);
    if (more) {
      ptx::fence_for_copy_engine();
      __syncwarp();
      if (ptx::lane() < SPLIT_K) ptx::arrive_in_cta(smem.partials_read(), ptx::lane());
    }
  }

  DEVICE void finish() const {}
};

DEVICE auto make_epilogue(const Arguments& args, SharedMemory smem, int warp) {
  if constexpr (SPLIT_K > 1) return SplitEpilogue{args, smem, warp};
  else if constexpr (SWAP) return DirectEpilogue{args, smem, warp};
  else return StagedEpilogue{args, smem, warp};
}
