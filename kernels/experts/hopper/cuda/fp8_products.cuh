// A tile's fp8 rows times a pair of blocks of fp8 weights, in the registers of two warpgroups.
//
// Scales change with every k block, so the tensor cores multiply each into a partial sum, which is then scaled and
// added in fp32. Both ways of dividing the work do that in the same order, and give the same bits.
#pragma once

#include "products.cuh"

// `x` has the 64 rows, and `y` any number.
template <int VALUES> DEVICE void start_multiplies(float (&partial)[VALUES], u32 x, u32 y) {
  ptx::pin(partial);
  ptx::wgmma_fence();
#pragma unroll
  for (int i = 0; i < BLOCK / 32; ++i)
    wgmma(partial, ptx::descriptor(ptx::matrix_at(x) + 2 * i), ptx::descriptor(ptx::matrix_at(y) + 2 * i), i > 0);
  ptx::wgmma_commit();
}

DEVICE float2 block_scales(SharedMemory smem, u32 stage) {
  return PER_CHANNEL ? float2{1, 1} : ptx::load_shared_2(smem.weight_scales(stage));
}

// For up to 64 rows.
template <int ROWS> class ShortProduct : public ColumnSums<ROWS> {
  using Base = ColumnSums<ROWS>;
  using Base::FRAGMENTS, Base::VALUES, Base::smem, Base::warp, Base::sums, Base::for_each_row;

 public:
  using Base::Base;

  template <class Channels> DEVICE void finish(const Channels& channels) { channels.apply(sums, warp); }
  DEVICE void activate(const Activation& activation) { ::activate(activation, sums); }

  DEVICE void step(u32 stage) {
    float partials[2][VALUES];
    const float2 weight_scales = block_scales(smem, stage);
    float4 scales[ceil_div(ROWS, 16)];
#pragma unroll
    for (u32 from = smem.row_scale(stage, ptx::lane() % 4 * 2); float4& four : scales)
      four = ptx::load_shared_4(from), from += 4 * 16;
#pragma unroll
    for (int block = 0; block < 2; ++block)
      start_multiplies(partials[block], smem.weights(stage, block) + warp / 4 * 64 * BLOCK, smem.rows(stage));
#pragma unroll
    for (int block = 0; block < 2; ++block) {
      if (block == 0) ptx::wgmma_wait<1>();
      else ptx::wgmma_wait<0>(), release(smem, stage);
      ptx::pin(partials[block]);
#pragma unroll
      for (int i = 0; i < VALUES; ++i) {
        const float scale = (&scales[i / 8].x)[i / 4 % 2 * 2 + i % 2] * (block ? weight_scales.y : weight_scales.x);
        sums[block][i] = fmaf(partials[block][i], scale, sums[block][i]);
      }
    }
  }

  DEVICE void stage_activated() const {
    const u32 place = smem.staged(0, warp ^ ptx::lane() % 4) + ptx::lane() / 4 * 4;  // all its rows swizzle alike
    for_each_row([&](int row, float gate, float far_gate, float up, float far_up) {
      ptx::store_shared(place + row * smem.STAGED_ROW_BYTES, inner_pair(gate, far_gate, up, far_up));
    });
  }

  DEVICE void store_rows(Scratch scratch, const Job& job, int pair) const {
    uint4* to = scratch.rows(job.first_row + ptx::lane() / 4) + 32 * pair + 4 * warp + ptx::lane() % 4;
    const u32 stride = 8 * scratch.layer.pairs() * (PAIR / 8);
#pragma unroll
    for (int i = 0; i < FRAGMENTS; ++i, to += stride) {
      auto turned = [&](int block, int at) {
        return ptx::transpose_8x8(ptx::pack_bf16(sums[block][4 * i + at], sums[block][4 * i + at + 1]));
      };
      const uint4 vector{turned(0, 0), turned(0, 2), turned(1, 0), turned(1, 2)};
      if (8 * i + ptx::lane() / 4 < job.rows) *to = vector;
    }
  }
};

// For up to 128 rows. A warpgroup takes 64 of them and a lane two, so it has only two of their scales to read.
class TallProduct {
  static constexpr int VALUES = BLOCK / 2, PIECES = BLOCK / 16;

  const SharedMemory smem;
  const int row;  // and the one 8 further down
  const int first_row;
  float sums[2][VALUES] = {};

 public:
  static constexpr bool SPLITS = false;

  bool single = false;  // whether the stages hold only the first block

  DEVICE TallProduct(const Arguments&, SharedMemory smem, int warp)
      : smem(smem), row(16 * warp + ptx::lane() / 4), first_row(warp / 4 * 64) {}

  template <class Channels> DEVICE void finish(const Channels& channels) { channels.apply_tall(sums); }
  DEVICE void activate(const Activation& activation) { ::activate(activation, sums); }

  DEVICE void step(u32 stage) {
    const float2 weight_scales = block_scales(smem, stage);
    const float upper = ptx::load_shared(smem.row_scale(stage, row));
    const float lower = ptx::load_shared(smem.row_scale(stage, row) + smem.EIGHT_SCALES_ON);
#pragma unroll
    for (int block = 0; block < 2; ++block) {
      if (block == 1 && single) return release(smem, stage);
      float partial[VALUES];
      start_multiplies(partial, smem.rows(stage) + first_row * BLOCK, smem.weights(stage, block));
      const float weight = block ? weight_scales.y : weight_scales.x, scales[2] = {upper * weight, lower * weight};
      ptx::wgmma_wait<0>();
      ptx::pin(partial);
      if (block == 1) release(smem, stage);
#pragma unroll
      for (int i = 0; i < VALUES; ++i) sums[block][i] = fmaf(partial[i], scales[i / 2 % 2], sums[block][i]);
    }
  }

  DEVICE void stage_activated() const {
#pragma unroll
    for (int i = 0; i < 2 * PIECES; ++i) {
      const float *gate = &sums[0][i / 2 * 8 + i % 2 * 2], *up = &sums[1][i / 2 * 8 + i % 2 * 2];
      const uint2 two{inner_pair(gate[0], gate[4], up[0], up[4]), inner_pair(gate[1], gate[5], up[1], up[5])};
      ptx::store_shared(smem.staged(row, i / 2) + i % 2 * 8 * smem.STAGED_ROW_BYTES + ptx::lane() % 4 * 8, two);
    }
  }

  DEVICE void store_rows(Scratch scratch, const Job& job, int pair) const {
#pragma unroll
    for (int half = 0; half < 2; ++half) {
      uint4* to = scratch.rows(job.first_row + row + 8 * half) + 32 * pair + ptx::lane() % 4;
#pragma unroll
      for (int piece = 0; piece < PIECES; ++piece) {
        auto two = [&](int block, int at) {
          return ptx::pack_bf16(sums[block][8 * piece + 2 * half + at], sums[block][8 * piece + 2 * half + at + 1]);
        };
        if (row + 8 * half < job.rows) to[4 * piece] = {two(0, 0), two(0, 4), two(1, 0), two(1, 4)};
      }
    }
  }
};
