// What the math warps' ways of multiplying a tile by a pair of weight blocks have in common.
#pragma once

#include "jobs.cuh"

DEVICE void release(SharedMemory smem, u32 stage) {
  __syncwarp();
  if (ptx::lane() == 0) ptx::arrive(smem.empty(stage));
}

// The weights are on wgmma's 64-row side, so a tile costs little more than its own rows need. A warpgroup takes half of
// either block, and a lane two of its columns.
template <int ROWS> class ColumnSums {
 protected:
  static constexpr int FRAGMENTS = ROWS / 8, VALUES = 4 * FRAGMENTS;

  const SharedMemory smem;
  const int warp;
  float sums[2][VALUES] = {};

  // Calls `take(row, gate, far gate, up, far up)` for each row that this lane has a part of.
  template <class Take> DEVICE void for_each_row(Take take) const {
#pragma unroll
    for (int i = 0; i < 2 * FRAGMENTS; ++i) {
      const int at = i / 2 * 4 + i % 2;
      take(i / 2 * 8 + ptx::lane() % 4 * 2 + i % 2, sums[0][at], sums[0][at + 2], sums[1][at], sums[1][at + 2]);
    }
  }

 public:
  static constexpr bool SPLITS = MAY_SPLIT;

  DEVICE ColumnSums(const Arguments&, SharedMemory smem, int warp) : smem(smem), warp(warp) {}

  DEVICE void store_part(Scratch scratch, const Job& job) const {
    float4* first = scratch.parts(job.first_row, job.n_begin) + job.part * (PAIR / 4) + 8 * warp + ptx::lane() / 4;
    const u32 stride = scratch.layer.width_blocks * scratch.layer.split_k * (PAIR / 4);
    for_each_row([&](int row, float gate, float far_gate, float up, float far_up) {
      if (row < job.rows) first[row * stride] = {gate, far_gate, up, far_up};
    });
  }
};
