// The warps take turns along the CTA's share of the line. Each loads its own tiles into its own stages, and runs ahead
// from one sequence into the next.
#pragma once

#include "decode_schedule.cuh"

class Loads {
  const Arguments& args;
  const Schedule& schedule;
  const u32 tiles, barriers;
  int place;          // of the warp's first tile that has not been looked up
  CacheTile found;    // each lane has looked up one tile
  u32 waiting = 0;    // the lanes whose tiles have not set out
  int stage = 0, phase = 0, filled, late_stage;

  DEVICE void look_up() {
    const int own = place + WARPS * ptx::lane(), index = schedule.find(own);
    const Sequence s = schedule.smem.sequences[index];
    const bool exists = own < schedule.end && own - s.start < schedule.tiles(s);
    found = schedule.locate(index, Schedule::newest_tile(s) - (own - s.start), exists && s.length);
    waiting = __ballot_sync(ptx::ALL_LANES, exists), place += WARPS * 32;
  }

  DEVICE void send(int to_stage) const {
    const u32 barrier = barriers + 8 * to_stage, to = tiles + to_stage * TILE_BYTES;
    ptx::arrive_expecting(barrier, TILE_BYTES);
    ptx::tma_load_tile(args.cache, found.page, schedule.kv_head, found.in_page * TILE, to, barrier);
  }

  DEVICE bool may_have_more() const { return waiting || place < schedule.end; }

  DEVICE void send_next(int to_stage) {
    while (!waiting && place < schedule.end) look_up();
    if (ptx::lane() == __ffs(waiting) - 1) send(to_stage);
    waiting &= waiting - 1;
  }

 public:
  DEVICE Loads(const Arguments& args, const Schedule& schedule, int warp)
      : args(args), schedule(schedule), tiles(schedule.smem.tiles + warp * args.stages * TILE_BYTES),
        barriers(schedule.smem.barriers + 8 * warp * args.stages), place(schedule.begin + warp) {}

  // Fills the stages while the kernel in front runs, but for those whose tiles it may be writing.
  DEVICE void send_early() {
    look_up();
    const int turn = __popc(waiting & ((1u << ptx::lane()) - 1));
    const bool goes = (waiting >> ptx::lane() & 1) && turn < args.stages, is_late = schedule.may_be_written(found);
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
