// The warp that ends the first GEMM's jobs, while the math warps go on to the next. It adds up the parts of a split k,
// quantises and writes rows that are to be fp8, and tells the jobs of the second GEMM that they are there.
#pragma once

#include "jobs.cuh"
#if BITS != 8
#include "channels.cuh"
#endif

DEVICE i64 inner_block(Scratch scratch, const Job& job, int row) {
  return i64(job.first_row + row) * scratch.layer.width_blocks + job.n_begin;
}

DEVICE float& inner_scale(Scratch scratch, const Job& job, int row) {
  return scratch.inner_scales()[scale_index(job.first_row + row, job.n_begin, scratch.layer.width_blocks)];
}

// Eight lanes take a row, each the piece that one math warp staged.
DEVICE void finish_staged(Scratch scratch, SharedMemory smem, const Job& job) {
  const int piece = ptx::lane() % 8;
#pragma unroll 1
  for (int first = 0; first < job.rows; first += 4) {
    const int row = first + ptx::lane() / 8;
    float values[16];
#pragma unroll
    for (int half = 0; half < 2; ++half) {
      const int4 pairs = ptx::load_shared_words(smem.staged(row, piece) + 16 * half);
#pragma unroll
      for (int i = 0; i < 4; ++i)
        values[4 * half + i] = ptx::low_bf16((&pairs.x)[i]), values[8 + 4 * half + i] = ptx::high_bf16((&pairs.x)[i]);
    }
    const float scale = scale_block(values);
    if (row >= job.rows) continue;
    const i64 block = inner_block(scratch, job, row);
    const uint4 quantized{four_fp8(values), four_fp8(values + 4), four_fp8(values + 8), four_fp8(values + 12)};
    reinterpret_cast<uint4*>(scratch.inner() + block * BLOCK)[piece] = quantized;
    if (piece == 0) inner_scale(scratch, job, row) = scale;
  }
}

// The warp takes a row. Parts are added in the order of k, whichever of them came last.
DEVICE void finish_parts(const Arguments& args, Scratch scratch, const Job& job) {
  constexpr int AT_ONCE = PLAIN ? 4 : 8;
  const int split_k = scratch.layer.split_k;
#pragma unroll 1
  for (int row = 0; row < job.rows; ++row) {
    const float4* parts = scratch.parts(job.first_row + row, job.n_begin) + 2 * ptx::lane();
    float4 sums[2] = {};
#pragma unroll 1
    for (int first = 0; first < split_k; first += AT_ONCE) {
      float4 loaded[2 * AT_ONCE];
#pragma unroll
      for (int i = 0; i < 2 * AT_ONCE; ++i)
        loaded[i] = first + i / 2 < split_k ? __ldcg(parts + (first + i / 2) * (PAIR / 4) + i % 2) : float4{};
#pragma unroll
      for (int i = 0; i < 2 * AT_ONCE; ++i) {
        float4& sum = sums[i % 2];
        sum.x += loaded[i].x, sum.y += loaded[i].y, sum.z += loaded[i].z, sum.w += loaded[i].w;
      }
    }
    float blocks[2][4] = {{sums[0].x, sums[0].y, sums[1].x, sums[1].y}, {sums[0].z, sums[0].w, sums[1].z, sums[1].w}};
#if !PLAIN
    activate(args.activation, blocks);
#endif
#if BITS != 8
    const Channels channels(args, job, job.n_begin);
#pragma unroll
    for (int i = 0; i < 4; ++i) {
      const int block = i / 2, far = i % 2;
      const int column = channels.column(block, ptx::lane() / 4 * 16 + ptx::lane() % 4 * 2 + 8 * far);
      if (block < 2 - args.gated() && channels.has(column))
        *inner_at(args, job.first_row + row, column) = ptx::pack_bf16(blocks[block][far], blocks[block][2 + far]);
    }
#else
    float values[4];
#pragma unroll
    for (int i = 0; i < 2; ++i) {  // through bf16, as staged rows go
      const u32 pair = inner_pair(blocks[0][2 * i], blocks[0][2 * i + 1], blocks[1][2 * i], blocks[1][2 * i + 1]);
      values[i] = ptx::low_bf16(pair), values[2 + i] = ptx::high_bf16(pair);
    }
    const float scale = scale_block(values);
    const i64 block = inner_block(scratch, job, row);
    u16* to = reinterpret_cast<u16*>(scratch.inner() + block * BLOCK) + ptx::lane() / 4 * 8 + ptx::lane() % 4;
    to[0] = ptx::pack_fp8(values[0], values[1]), to[4] = ptx::pack_fp8(values[2], values[3]);
    if (ptx::lane() == 0) inner_scale(scratch, job, row) = scale;
#endif
  }
}

DEVICE bool is_last_part(Scratch scratch, const Job& job) {
  int before = 0;
  if (ptx::lane() == 0) before = ptx::count_up_and_acquire(scratch.parts_done(job.tile, job.n_begin));
  __syncwarp();
  return ptx::uniform(before) == scratch.layer.split_k - 1;
}

DEVICE void finish_jobs(const Arguments& args, SharedMemory smem) {
  const Scratch scratch{args.scratch, args.layer};
  const bool split = MAY_SPLIT && args.layer.split_k > 1;
  for (u32 number = 0;; ++number) {
    const Job job = receive(smem, number);
    if (job.phase == END) return;
    ptx::wait(smem.multiplied(number), smem.phase_of(number));
    if (BITS == 8 && job.phase == UP && !split) finish_staged(scratch, smem, job);
    __syncwarp();
    if (ptx::lane() == 0) ptx::arrive(smem.finished(number));
    if (job.phase == DOWN || (split && !is_last_part(scratch, job))) continue;
    if (split) finish_parts(args, scratch, job);
    __syncwarp();
    if (ptx::lane() == 0) ptx::count_up(scratch.blocks_ready(job.tile));
  }
}
