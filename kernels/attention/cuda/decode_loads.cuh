// The warps take turns along the CTA's share of the line. Each loads its own tiles into its own stages, and runs ahead
// from one sequence into the next.
#pragma once

#include "decode_schedule.cuh"

class Loads {
  const Arguments& args;
  const Schedule& schedule;
  const u32 tiles, barriers;
  int place;          // of the warp's first tile that has not been looked up
  int page, in_page;  // each lane has looked up one tile
  u32 waiting = 0;    // the lanes whose tiles have not set out
  int stage = 0, phase = 0, filled, late_stage;

  // TMA gives zeros for a page outside the cache.
  DEVICE int2 page_of(int index, int length, u32 tile) const {
    const int* entry = args.page_table + index * args.table_stride + tile / args.page_tiles;
    return {length ? ptx::load_in_order(entry) : -1, int(tile % args.page_tiles)};
  }

  DEVICE void look_up() {
    const int own = place + WARPS * ptx::lane(), index = schedule.find(own);
    const Sequence s = schedule.smem.sequences[index];
    const bool exists = own < schedule.end && own - s.start < schedule.tiles(s);
    const int2 found = page_of(index, exists ? s.length : 0, Schedule::newest_tile(s) - (own - s.start));
    page = found.x, in_page = found.y;
    waiting = __ballot_sync(ptx::ALL_LANES, exists), place += WARPS * 32;
  }

  DEVICE void send(int to_stage) const {
    const u32 barrier = barriers + 8 * to_stage;
    ptx::arrive_expecting(barrier, TILE_BYTES);
    ptx::tma_load_tile(args.cache, page, schedule.kv_head, in_page * TILE, tiles + to_stage * TILE_BYTES, barrier);
  }

  DEVICE bool may_have_more() const { return waiting || place < schedule.end; }

  DEVICE void send_next(int to_stage) {
    while (!waiting && place < schedule.end) look_up();
    if (ptx::lane() == __ffs(waiting) - 1) send(to_stage);
    waiting &= waiting - 1;
  }

  // Whether the kernel in front may be writing this lane's tile. That need not be for the tile's own sequence: with
  // prefix caching, one sequence can read a page that another fills in the same step.
  DEVICE bool is_being_written() const {
    const SharedMemory& smem = schedule.smem;
    for (int i = threadIdx.x; i < args.sequences; i += THREADS) {
      const Sequence s = smem.sequences[i];
      const int length = s.queries ? s.length : 0;
      const int2 first = page_of(i, length, max(length - s.queries, 0) / TILE);
      const int2 last = page_of(i, length, Schedule::newest_tile(s));
      smem.written[i] = {first.x * args.page_tiles + first.y, last.x * args.page_tiles + last.y};
    }
    __syncthreads();
    const int own = page * args.page_tiles + in_page;
    bool found = false;
#pragma unroll 4
    for (int i = 0; i < args.sequences; ++i) found |= smem.written[i].x == own | smem.written[i].y == own;
    return found;
  }

 public:
  DEVICE Loads(const Arguments& args, const Schedule& schedule, int warp)
      : args(args), schedule(schedule), tiles(schedule.smem.tiles + warp * args.stages * TILE_BYTES),
        barriers(schedule.smem.barriers + 8 * warp * args.stages), place(schedule.begin + warp) {}

  // Fills the stages while the kernel in front runs, but for those whose tiles it may be writing.
  DEVICE void send_early() {
    look_up();
    const int turn = __popc(waiting & ((1u << ptx::lane()) - 1));
    const bool goes = (waiting >> ptx::lane() & 1) && turn < args.stages, is_late = is_being_written();
    if (goes && !is_late) send(turn);
    const u32 placed = __ballot_sync(ptx::ALL_LANES, goes);
    late_stage = goes && is_late ? turn : -1, filled = __popc(placed), waiting &= ~placed;
  }

  DEVICE void send_late() {
    if (late_stage >= 0) send(late_stage);
    __syncwarp();
#pragma unroll 1
    for (; filled < args.stages && may_have_more(); ++filled) send_next(filled);
  }

  DEVICE u32 wait_for_tile() const {
    ptx::wait(barriers + 8 * stage, phase);
    return tiles + stage * TILE_BYTES;
  }

  DEVICE void release_tile(bool was_written) {
    if (was_written && may_have_more()) ptx::fence_for_copy_engine();
    __syncwarp();
    send_next(stage);
    __syncwarp();
    if (++stage == args.stages) stage = 0, phase ^= 1;
  }
};
