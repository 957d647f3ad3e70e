// Which tiles a CTA computes. The grid is persistent: cluster c takes the c-th piece of work, and then every
// (number of clusters)-th. Each warp runs its own copy of the scheduler, with all lanes, and all arrive at the same
// tiles without talking to each other.
#pragma once

#include "layout.cuh"

struct Tile {
  int group = 0;
  int m0 = 0, n0 = 0;
  int rows = 0;         // rows in use from m0 on: may exceed the tile, or be 0 or less in one CTA of a pair
  bool same_b = true;   // false if the other CTA of a pair that shares B is in another group

  DEVICE int a_plane() const { return KIND == MASKED ? group : 0; }  // only masked A and D have one for each group
};

// A cluster's piece of work spans both tiles of a pair. A contiguous one covers whole 128-row blocks.
constexpr int CTA_M = KIND == CONTIGUOUS ? GROUP_ALIGNMENT : BLOCK_M;
constexpr int SPAN_M = CTA_M * (SHARE_B ? 2 : 1), SPAN_N = BLOCK_N * (SHARE_A ? 2 : 1);

class Walk {
 protected:
  const Arguments& args;
  u32 piece = blockIdx.x / CLUSTER;

  DEVICE explicit Walk(const Arguments& args) : args(args) {}

  DEVICE static u32 stride() { return gridDim.x / CLUSTER; }
  DEVICE u32 pieces_in(int rows) const { return ceil_div(rows, SPAN_M) * ceil_div(args.n, SPAN_N); }

  // This CTA's tile in the index-th piece of a matrix. Pieces are walked in bands of m, so that those that run at
  // the same time share their operands in L2.
  DEVICE Tile locate(u32 index, int rows) const {
    const u32 count_m = ceil_div(rows, SPAN_M), count_n = ceil_div(args.n, SPAN_N);
    u32 i = 0, j = index;
    if (count_m > 1) {
      const u32 top = index / (args.band * count_n) * args.band, height = min(u32(args.band), count_m - top);
      const u32 in_band = index - top * count_n;
      j = in_band / height, i = top + in_band - j * height;
    }
    Tile tile;
    tile.m0 = i * SPAN_M + (SHARE_B ? cluster_rank() * CTA_M : 0);
    tile.n0 = j * SPAN_N + (SHARE_A ? cluster_rank() * BLOCK_N : 0);
    tile.rows = rows - tile.m0;
    return tile;
  }
};

// `next` replaces the tile that it gave last with the following one, and returns false when there is none.
template <int KIND> class SchedulerOf;

template <> class SchedulerOf<DENSE> : Walk {
 public:
  DEVICE explicit SchedulerOf(const Arguments& args) : Walk(args) {}

  DEVICE bool next(Tile& tile) {
    if (piece >= pieces_in(args.m)) return false;
    tile = locate(piece, args.m);
    // TMA is slow to fill rows that lie outside a tensor, so a tile that would hang over the end moves up instead, as
    // far as the alignment of its scales allows. The rows that two tiles then share get the same bits from both.
    tile.m0 = min(tile.m0, max(args.m - BLOCK_M + 3, 0) & ~3);
    tile.rows = args.m - tile.m0;
    piece += stride();
    return true;
  }
};

// Each 128-row block belongs to the group of its first row, and has its padding at the end.
template <> class SchedulerOf<CONTIGUOUS> : Walk {
  // Any id that is not a group counts as padding, so none can index the weights.
  DEVICE int group_of(int row) const {
    const int group = ptx::load_in_order(args.routing + min(row, args.m - 1));
    return row < args.m && u32(group) < u32(args.groups) ? group : -1;
  }

  DEVICE int rows_in_block(int m0) const {
    int rows = 0;
#pragma unroll
    for (int first = 0; first < GROUP_ALIGNMENT; first += 32)
      if (group_of(m0 + first + ptx::lane()) >= 0) rows = first + ptx::lane() + 1;
    return ptx::uniform(__reduce_max_sync(ptx::ALL_LANES, rows));
  }

  DEVICE int peer_group(const Tile& tile) const { return SHARE_B ? group_of(tile.m0 ^ GROUP_ALIGNMENT) : -1; }

  // A buffer that is sized for the worst routing is mostly padding, so each lane looks at one of the coming pieces.
  DEVICE void skip_padding() {
    const u32 ahead = piece + ptx::lane() * stride();
    const Tile tile = locate(min(ahead, pieces_in(args.m) - 1), args.m);
    const bool stop = max(group_of(tile.m0), peer_group(tile)) >= 0;
    const u32 stops = __ballot_sync(ptx::ALL_LANES, stop);
    piece += ptx::uniform(stops ? __ffs(stops) - 1 : 32) * stride();
  }

 public:
  DEVICE explicit SchedulerOf(const Arguments& args) : Walk(args) {}

  DEVICE bool next(Tile& tile) {
    // A tile that is shorter than a block moves down it, and stops where the padding begins.
    if (BLOCK_M < GROUP_ALIGNMENT && tile.rows > BLOCK_M) {
      tile.m0 += BLOCK_M, tile.rows -= BLOCK_M;
      return true;
    }
    for (; piece < pieces_in(args.m); skip_padding()) {
      tile = locate(piece, args.m);
      const int first = group_of(tile.m0), other = peer_group(tile), rows = rows_in_block(tile.m0);
      const int own = ptx::uniform(first), peer = SHARE_B ? ptx::uniform(other) : -1;
      // A CTA with nothing but padding still fetches its half of the weights for its peer.
      tile.group = own >= 0 ? own : peer;
      tile.rows = own >= 0 ? rows : 0;
      tile.same_b = peer < 0 || peer == tile.group;
      if (tile.group >= 0) {
        piece += stride();
        return true;
      }
    }
    return false;
  }
};

// The pieces of all groups are numbered in a row. The warp finds a piece's group by a running sum, 32 groups at a time.
template <> class SchedulerOf<MASKED> : Walk {
  u32 total = 0;
  int first_group = 0;
  u32 pieces_before = 0;  // in the groups before first_group

  DEVICE int rows_of(int group) const {
    const int count = ptx::load_in_order(args.routing + min(group, args.groups - 1));
    return group < args.groups ? min(max(count, 0), args.m) : 0;
  }

  DEVICE static u32 running_sum(u32 value) {
#pragma unroll
    for (int distance = 1; distance < 32; distance *= 2) {
      const u32 lower = __shfl_up_sync(ptx::ALL_LANES, value, distance);
      if (ptx::lane() >= distance) value += lower;
    }
    return value;
  }

 public:
  // These loads overlap, and leave the counts in L1 for those of `next`, which depend on each other.
  DEVICE explicit SchedulerOf(const Arguments& args) : Walk(args) {
    for (int first = 0; first < args.groups; first += 256) {
      int rows[8];
#pragma unroll
      for (int i = 0; i < 8; ++i) rows[i] = rows_of(first + 32 * i + ptx::lane());
#pragma unroll
      for (int count : rows) total += pieces_in(count);
    }
    total = ptx::uniform(__reduce_add_sync(ptx::ALL_LANES, total));
  }

  DEVICE bool next(Tile& tile) {
    for (; piece < total && first_group < args.groups; first_group += 32) {
      const int rows = rows_of(first_group + ptx::lane());
      const u32 end = pieces_before + running_sum(pieces_in(rows));
      if (const u32 beyond = __ballot_sync(ptx::ALL_LANES, piece < end)) {
        const int holder = __ffs(beyond) - 1;
        const u32 start = ptx::uniform(__shfl_sync(ptx::ALL_LANES, end - pieces_in(rows), holder));
        tile = locate(piece - start, ptx::uniform(__shfl_sync(ptx::ALL_LANES, rows, holder)));
        tile.group = first_group + holder;
        piece += stride();
        return true;
      }
      pieces_before = __shfl_sync(ptx::ALL_LANES, end, 31);
    }
    return false;
  }
};

using Scheduler = SchedulerOf<KIND>;
