// The epilogue of an MLP's first GEMM, which writes `silu(gate) * up` in fp8 with a scale for each 1x128.
//
// B holds the rows of gate_proj and then those of up_proj. A tile's two subtiles take the same 128 rows of each, so a
// thread ends with both inputs of its SwiGLU, and four lanes with a whole block of a row.
// `d_map` takes the fp8 values as pairs.
#pragma once

#include "fp8.cuh"
#include "scheduler.cuh"

static_assert(KIND == DENSE && BLOCK_N == 2 * BLOCK_K && SUBTILES == 2 && LATE_STORE);

// A warp's 16 rows pass through its room in shared memory, swizzled as the tensor map says.
DEVICE void store_quantized(const Arguments& args, SharedMemory smem, const Tile& tile, int warp,
                            const Subtile& products) {
  const u32 room = smem.output + warp * 16 * BLOCK_K, lane = ptx::kept(ptx::lane());
  const u32 corner = room + lane / 4 * (BLOCK_K + 16) + lane % 4 * 2;
  float* scales = args.d_scales + i64(u32(tile.n0) / BLOCK_N) * (4 * ceil_div(args.m, 4)) + tile.m0;
  ptx::wait_until_stores_have_read();
  __syncwarp();
#pragma unroll
  for (int lower = 0; lower < 2; ++lower) {
    float values[2 * FRAGMENTS];
#pragma unroll
    for (int i = 0; i < 2 * FRAGMENTS; ++i) values[i] = products[i / 2 * 4 + 2 * lower + i % 2];
    const float scale = scale_block(values);
    if (const int row = warp_x(warp, 0) + 8 * lower + lane / 4; row < tile.rows && lane % 4 == 0) scales[row] = scale;
#pragma unroll
    for (int i = 0; i < FRAGMENTS; ++i) {
      const u32 address = (corner ^ i / 2 * 16) + i % 2 * 8 + lower * 8 * BLOCK_K;
      ptx::store_shared(address, ptx::pack_fp8(values[2 * i], values[2 * i + 1]));
    }
  }
  ptx::fence_for_copy_engine();
  __syncwarp();
  if (warp_x(warp, 0) < tile.rows && ptx::elect_one()) {
    ptx::tma_store(args.d_map, {tile.n0 / 4, tile.m0 + warp_x(warp, 0), 0}, room);
    ptx::commit_stores();
  }
  __syncwarp();
}

// A tile is activated under the next one's first multiplies, and stored under its second.
struct SwigluEpilogue {
  const Arguments& args;
  const SharedMemory smem;
  const int warp;

  DEVICE void prepare(const Tile&, bool) const {}

  DEVICE void store_subtile(const Tile& tile, int subtile, Subtile (&sums)[SUBTILES]) const {
    if (subtile == 1) return store_quantized(args, smem, tile, warp, sums[1]);
#pragma unroll
    for (int i = 0; i < 4 * FRAGMENTS; ++i) sums[1][i] = silu_times(sums[0][i], sums[1][i]);
  }

  DEVICE void store(const Tile& tile, Subtile (&sums)[SUBTILES], bool) const {
    store_subtile(tile, 0, sums);
    store_subtile(tile, 1, sums);
  }

  DEVICE void finish() const { ptx::wait_until_stores_have_read(); }
};
