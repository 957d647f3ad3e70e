// Hands out the work. Jobs are numbered, all of the first GEMM's before the second's, and a CTA draws the next number
// from a counter once it has asked for the last weights of its job. So uneven experts even out, and there is no wave
// whose end to wait for.
//
// A job waits only for jobs with lower numbers, which CTAs that already run have drawn. So the kernel cannot lock up,
// however few of its CTAs the GPU has room for.
#pragma once

#include "layout.cuh"

DEVICE Job draw_job(const Arguments& args, bool& alone) {
  const Layer& layer = args.layer;
  const Scratch scratch{args.scratch, layer};
  const u32 ticket = ptx::count_up_in_first_lane(scratch.next_ticket());
  // The other lanes bring the first tiles into L1 meanwhile.
  const u32 tiles = ptx::uniform(ptx::load_in_order(scratch.tile_count() + 4 * min(ptx::lane(), layer.max_tiles)));
  const u32 up_jobs = layer.width_blocks * layer.split_k;
  const u32 down_jobs = ceil_div(layer.pairs(), args.span) * args.down_split;
  u32 number = ptx::uniform(ticket);
  const bool up = number < tiles * up_jobs;
  if (!up) number -= tiles * up_jobs;
  const u32 in_tile = up ? up_jobs : down_jobs, index = number / in_tile, piece = number - index * in_tile;
  if (index >= tiles) return {.phase = END};

  const Tile tile = scratch.tiles()[index];
  Job job{ptx::uniform(tile.expert), ptx::uniform(tile.first_row), ptx::uniform(tile.rows), int(index)};
  alone = ptx::uniform(tile.alone);
  if (up) {
    job.phase = UP, job.n_begin = piece / layer.split_k, job.n_end = job.n_begin + 1;
    job.part = piece - job.n_begin * layer.split_k;
    job.k_begin = u32(job.part * args.steps(true)) / layer.split_k;
    job.k_end = u32((job.part + 1) * args.steps(true)) / layer.split_k;
  } else {
    job.phase = DOWN, job.n_begin = piece / args.down_split * args.span;
    job.n_end = min(job.n_begin + args.span, layer.pairs());
    job.part = piece % args.down_split;
    job.k_begin = u32(job.part * args.steps(false)) / args.down_split;
    job.k_end = u32((job.part + 1) * args.steps(false)) / args.down_split;
  }
  return job;
}

// The warp that draws jobs passes them to the others through shared memory. `number` counts this CTA's.
DEVICE void post(SharedMemory smem, u32 number, const Job& job) {
  ptx::wait(smem.finished(number), smem.phase_of(number) ^ 1);
  if (ptx::elect_one()) {
    ptx::store_shared(smem.job(number), int4{job.expert, job.first_row, job.rows, job.tile});
    ptx::store_shared(smem.job(number) + 16,
                      int4{job.phase, job.part, job.n_begin | job.n_end << 16, job.k_begin | job.k_end << 16});
    ptx::arrive(smem.posted(number));
  }
  __syncwarp();
}

DEVICE Job read_job(SharedMemory smem, u32 number) {
  const int4 tile = ptx::load_shared_words(smem.job(number)), work = ptx::load_shared_words(smem.job(number) + 16);
  const int n = ptx::uniform(work.z), k = ptx::uniform(work.w);
  return {tile.x, tile.y, ptx::uniform(tile.z), tile.w, ptx::uniform(work.x), work.y,
          n & 0xffff, n >> 16, k & 0xffff, k >> 16};
}

DEVICE Job receive(SharedMemory smem, u32 number) {
  ptx::wait(smem.posted(number), smem.phase_of(number));
  return read_job(smem, number);
}
