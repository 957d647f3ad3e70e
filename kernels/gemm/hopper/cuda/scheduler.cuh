// Which tiles a CTA computes. The grid is persistent: cluster c takes the c-th piece of work, and then every
// (number of clusters)-th. Each warp runs its own copy of the scheduler, with all lanes, and all arrive at the same
// tiles without talking to each other.
#pragma once

#include "layout.cuh"

struct Tile {
  int group = 0;
  int m0 = 0, n0 = 0;
  int rows = 0;         // rows to write from m0 on: may exceed the tile, or be 0 or less in one CTA of a pair
  bool same_b = true;   // false if the other CTA of a pair that shares B is in another group
  bool alone = false;   // no other piece of a masked group reads its weights

  DEVICE int a_plane() const { return KIND == MASKED ? group : 0; }  // only masked A and D have one for each group
};

// A cluster's piece of work spans both tiles of a pair. A contiguous one covers whole 128-row blocks.
constexpr int CTA_M = KIND == CONTIGUOUS ? GROUP_ALIGNMENT : BLOCK_M;

class Walk {
 protected:
  const Arguments& args;
  u32 piece = ptx::cluster_index();

  DEVICE explicit Walk(const Arguments& args) : args(args) {}

  DEVICE static u32 stride() { return ptx::cluster_count(); }
  DEVICE u32 pieces_along_m(int rows) const { return (ceil_div(rows, CTA_M) + shares_b(args)) >> shares_b(args); }
  DEVICE u32 pieces_in(int rows) const { return pieces_along_m(rows) * args.count_n; }

  // This CTA's tile in the index-th piece of a matrix. Their order is swizzled, so that those that run at
  // the same time share their operands in L2.
  DEVICE Tile locate(u32 index, int rows) const {
    const u32 count_m = pieces_along_m(rows), count_n = args.count_n;
    u32 i = 0, j = index;
    if (count_m > 1) {
      const u32 top = index / (args.swizzle * count_n) * args.swizzle, height = min(u32(args.swizzle), count_m - top);
      const u32 in_swizzle = index - top * count_n;
      j = in_swizzle / height, i = top + in_swizzle - j * height;
    }
    Tile tile;
    tile.m0 = ((i << shares_b(args)) + (ptx::cluster_rank() & shares_b(args))) * CTA_M;
    tile.n0 = ((j << shares_a(args)) + (ptx::cluster_rank() & shares_a(args))) * BLOCK_N;
    tile.rows = rows - tile.m0;
    return tile;
  }

  // Finding a tile takes hundreds of cycles, in which the tensor cores idle. So each lane finds one of the next 32.
  DEVICE u32 piece_of_lane() const { return piece + ptx::lane() * stride(); }
};

// `next` replaces the tile that it gave last with the following one, or leaves it and returns false.
template <int KIND> class SchedulerOf;

template <> class SchedulerOf<DENSE> : Walk {
  Tile coming;
  u32 taken = 0;

 public:
  DEVICE explicit SchedulerOf(const Arguments& args) : Walk(args) {}

  DEVICE bool next(Tile& tile) {
    if (piece >= pieces_in(args.m)) return false;
    if (taken % 32 == 0) {
      coming = locate(min(piece_of_lane(), pieces_in(args.m) - 1), args.m);
      // TMA is slow to fill rows that lie outside a tensor, so a tile that would hang over the end moves up instead, as
      // far as the alignment of its scales allows. The rows that two tiles then share get the same bits from both,
      // unless they are sums of three parts or more, whose order differs from warp to warp.
      if (!SPLIT || args.split_k == 2) coming.m0 = min(coming.m0, max(args.m - BLOCK_M + 3, 0) & ~3);
    }
    tile.m0 = ptx::uniform(coming.m0, taken), tile.n0 = ptx::uniform(coming.n0, taken);
    tile.rows = args.m - tile.m0;
    piece += stride(), ++taken;
    return true;
  }
};

// Each 128-row block belongs to the group of its first row, and has its padding at the end.
template <> class SchedulerOf<CONTIGUOUS> : Walk {
  Tile coming;
  u32 waiting = 0;  // the lanes whose tile is neither padding nor taken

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

  DEVICE void look_ahead() {
    const u32 ahead = piece_of_lane(), total = pieces_in(args.m);
    coming = locate(min(ahead, total - 1), args.m);
    const int own = group_of(coming.m0), peer = shares_b(args) ? group_of(coming.m0 ^ GROUP_ALIGNMENT) : -1;
    int rows = 32;  // a tile as tall as the block may write some padding, so every 32nd row tells enough
#pragma unroll
    for (int row = 32; BLOCK_M == GROUP_ALIGNMENT && row < BLOCK_M; row += 32)
      if (group_of(coming.m0 + row) >= 0) rows = row + 32;
    // A CTA with nothing but padding still fetches its half of the weights for its peer.
    coming.group = own >= 0 ? own : peer;
    coming.rows = own >= 0 ? min(rows, coming.rows) : 0;
    coming.same_b = peer < 0 || peer == coming.group;
    waiting = __ballot_sync(ptx::ALL_LANES, ahead < total && coming.group >= 0);
    piece += 32 * stride();
  }

 public:
  DEVICE explicit SchedulerOf(const Arguments& args) : Walk(args) {}

  DEVICE bool next(Tile& tile) {
    // A tile that is shorter than a block moves down it, and stops where the padding begins.
    if (BLOCK_M < GROUP_ALIGNMENT && tile.rows > BLOCK_M) {
      tile.m0 += BLOCK_M, tile.rows -= BLOCK_M;
      return true;
    }
    while (!waiting && piece < pieces_in(args.m)) look_ahead();
    if (!waiting) return false;
    const int lane = __ffs(waiting) - 1;
    waiting &= waiting - 1;
    tile.group = ptx::uniform(coming.group, lane), tile.same_b = ptx::uniform(coming.same_b, lane);
    tile.m0 = ptx::uniform(coming.m0, lane), tile.n0 = ptx::uniform(coming.n0, lane);
    tile.rows = BLOCK_M < GROUP_ALIGNMENT ? rows_in_block(tile.m0) : ptx::uniform(coming.rows, lane);
    return true;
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
        const int group_rows = ptx::uniform(__shfl_sync(ptx::ALL_LANES, rows, holder));
        tile = locate(piece - start, group_rows);
        tile.group = first_group + holder, tile.alone = pieces_along_m(group_rows) == 1;
        piece += stride();
        return true;
      }
      pieces_before = __shfl_sync(ptx::ALL_LANES, end, 31);
    }
    return false;
  }
};

using Scheduler = SchedulerOf<KIND>;
