// Writes a tile's sums as bf16. Each warp writes its own rows, with no barrier between warps.
#pragma once

#include "scales.cuh"
#include "split.cuh"

// Swapped tiles have too few rows to be worth staging, and go straight from registers.
DEVICE void store_directly(const Arguments& args, const Tile& tile, int warp, int subtile, const Subtile& sum) {
  u16* corner = args.d + tile.a_plane() * args.d_group_stride + tile.m0 * args.d_row_stride + tile.n0;
#pragma unroll
  for (int i = 0; i < 2 * FRAGMENTS; ++i) {
    const u32 pair = ptx::transpose_8x8(ptx::pack_bf16(sum[2 * i], sum[2 * i + 1]));
    const int row = i / 2 * 8 + ptx::lane() / 4, column = warp_x(warp, subtile) + i % 2 * 8 + ptx::lane() % 4 * 2;
    if (row < tile.rows && tile.n0 + column < args.n)
      *reinterpret_cast<u32*>(corner + row * args.d_row_stride + column) = pair;
  }
}

#if BF16
// For fp32, and for rows that neither of the other ways can store, such as those of a router of 60 experts.
template <class Value>
DEVICE void store_singly(const Arguments& args, const Tile& tile, int warp, int subtile, const Subtile& sum) {
  Value* corner = reinterpret_cast<Value*>(args.d) + tile.m0 * args.d_row_stride + tile.n0;
  const int x0 = warp_x(warp, subtile) + ptx::lane() / 4, y0 = subtile_y(subtile) + ptx::lane() % 4 * 2;
#pragma unroll
  for (int i = 0; i < 4 * FRAGMENTS; ++i) {
    const int x = x0 + i / 2 % 2 * 8, y = y0 + i / 4 * 8 + i % 2, row = SWAP ? y : x, column = SWAP ? x : y;
    const Value bits = sizeof(Value) == 4 ? __float_as_uint(sum[i]) : ptx::pack_bf16(sum[i], 0);
    if (row < tile.rows && tile.n0 + column < args.n) corner[row * args.d_row_stride + column] = bits;
  }
}
#endif

constexpr int STRIP_BYTES = 16 * SUBTILE_Y * 2, BOX_BYTES = 16 * STORE_COLUMNS * 2;

// Lays a warp's 16 rows out as boxes of STORE_COLUMNS columns, swizzled as the tensor map says, free of bank conflicts.
DEVICE void stage_strip(u32 strip, const Subtile& sum) {
#pragma unroll
  for (int i = 0; i < FRAGMENTS; i += 2) {
    const bool two = i + 1 < FRAGMENTS;
    const u32 column = 8 * (two ? i + ptx::lane() / 16 : i), row = ptx::lane() % 16;
    const u32 in_box = 2 * (row * STORE_COLUMNS + column % STORE_COLUMNS);
    const u32 swizzled = in_box ^ (in_box >> 7 & (STORE_COLUMNS / 8 - 1)) << 4;
    const u32 address = strip + column / STORE_COLUMNS * BOX_BYTES + swizzled;
    if (two) ptx::store_fragments<2>(address, &sum[4 * i]);
    else ptx::store_fragments<1>(address, &sum[4 * i]);
  }
}

// Other tiles pass through the warp's room in shared memory, from where TMA takes them.
DEVICE void store_staged(const Arguments& args, const Tile& tile, int warp, int subtile, const Subtile& sum, u32 room) {
  const bool shares_room = args.staged_subtiles < SUBTILES;
  if (subtile == 0 || shares_room) ptx::wait_until_stores_have_read();
  __syncwarp();
  const u32 strip = room + (shares_room ? 0 : subtile * STRIP_BYTES);
  stage_strip(strip, sum);
  ptx::fence_for_copy_engine();
  __syncwarp();
  const int row = warp_x(warp, subtile);
  if (row < tile.rows && ptx::elect_one()) {
#pragma unroll
    for (int box = 0; box < SUBTILE_Y / STORE_COLUMNS; ++box) {
      const int3 at{tile.n0 + subtile_y(subtile) + box * STORE_COLUMNS, tile.m0 + row, tile.a_plane()};
      ptx::tma_store(args.d_map, at, strip + box * BOX_BYTES);
    }
    ptx::commit_stores();
  }
  __syncwarp();
}

// `Scales` fetches and applies whatever a whole sum still needs before it is rounded.
template <class Scales> class StoreEpilogue {
  const Arguments& args;
  const SharedMemory smem;
  const int warp;
  Split split;
  Scales scales;

 public:
  DEVICE StoreEpilogue(const Arguments& args, SharedMemory smem, int warp)
      : args(args), smem(smem), warp(warp), split(args, smem, warp) {}

  // Comes after the tile before has been stored, and long before this one is.
  DEVICE void prepare(const Tile& tile, bool first) { scales.fetch(args, tile, warp, first); }

  DEVICE void store_subtile(const Tile& tile, int subtile, Subtile (&sums)[SUBTILES]) const {
    Subtile& sum = sums[subtile];
    scales.apply(args, tile, warp, subtile, sum);
#if BF16
    if (args.fp32_output) return store_singly<u32>(args, tile, warp, subtile, sum);
    if (args.unaligned_output) return store_singly<u16>(args, tile, warp, subtile, sum);
#endif
    const u32 room = SPLIT ? split.room() : smem.output + warp * args.staged_subtiles * STRIP_BYTES;
    if constexpr (SWAP) store_directly(args, tile, warp, subtile, sum);
    else store_staged(args, tile, warp, subtile, sum, room);
  }

  // `more` says whether another tile follows.
  DEVICE void store(const Tile& tile, Subtile (&sums)[SUBTILES], bool more) {
    if (SPLIT && !split.gather(sums)) return;
#pragma unroll
    for (int subtile = 0; subtile < SUBTILES; ++subtile) store_subtile(tile, subtile, sums);
    if (SPLIT && more) split.make_room();
  }

  // Shared memory must outlive TMA's reads of it.
  DEVICE void finish() const {
    if (!SWAP) ptx::wait_until_stores_have_read();
  }
};
