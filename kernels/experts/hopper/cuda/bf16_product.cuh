// A tile's bf16 rows times a pair of blocks of bf16 or 4-bit weights, in the registers of two warpgroups.
//
// The weights are on wgmma's 64-row side at every size of tile, since only that side can come from registers. A
// warpgroup waits for its multiplies at the end of each stage, and the other keeps the tensor cores busy meanwhile.
#pragma once

#include "channels.cuh"
#include "products.cuh"

// The compiler would branch round each of these stores.
DEVICE void store_if(bool wanted, void* first, u32 bytes_on, u32 value) {
  asm volatile("{ .reg .pred p; setp.ne.b32 p, %0, 0; @p st.global.b32 [%1], %2; }"
               ::"r"(int(wanted)), "l"(static_cast<char*>(first) + bytes_on), "r"(value) : "memory");
}

DEVICE void store_if(bool wanted, void* first, u32 bytes_on, uint2 value) {
  asm volatile("{ .reg .pred p; setp.ne.b32 p, %0, 0; @p st.global.v2.b32 [%1], {%2, %3}; }"
               ::"r"(int(wanted)), "l"(static_cast<char*>(first) + bytes_on), "r"(value.x), "r"(value.y) : "memory");
}

template <int ROWS> class Bf16Product : public ColumnSums<ROWS> {
  using ColumnSums<ROWS>::smem, ColumnSums<ROWS>::warp, ColumnSums<ROWS>::sums, ColumnSums<ROWS>::for_each_row;

  const int group_shift;

  // Of the stage's rows, at so many times 16 of k.
  DEVICE u64 rows_at(u32 stage, int k) const {
    return ptx::descriptor(ptx::matrix_at(smem.rows(stage)) + k / 4 * (BLOCK_M * BLOCK / 16) + k % 4 * 2);
  }

 public:
  DEVICE Bf16Product(const Arguments& args, SharedMemory smem, int warp)
      : ColumnSums<ROWS>(args, smem, warp), group_shift(args.group_shift) {
    ptx::pin(sums[0]), ptx::pin(sums[1]);
  }

#if BITS == 4
  // Each 32 of k are dequantized while the 32 before them are multiplied.
  DEVICE void step(u32 stage) {
    constexpr int UNITS = STAGE_K / 32, GROUP_BYTES = 8 * GroupScales::BYTES;
    const u32 weights = smem.weights(stage) + warp * UNITS * 512 + ptx::lane() * 16;
    const u32 first_scales = smem.group_scales(stage) + warp * max(UNITS >> group_shift, 1) * GROUP_BYTES +
                             ptx::lane() / 4 * GroupScales::BYTES;
    int4 words[UNITS];
    GroupScales scales[UNITS];
    auto load = [&](int unit) {
      words[unit] = ptx::load_shared_words(weights + 512 * unit);
      scales[unit].load(first_scales + (MXFP4 ? unit : unit >> group_shift) * GROUP_BYTES);
    };
    load(0);
#pragma unroll
    for (int unit = 0; unit < UNITS; ++unit) {
      if (unit + 1 < UNITS) load(unit + 1);
      u32 fragments[4][4];
#pragma unroll
      for (int i = 0; i < 4; ++i) dequantize(fragments[i], (&words[unit].x)[i], scales[unit], i / 2);
      ptx::wgmma_fence();
#pragma unroll
      for (int i = 0; i < 4; ++i) wgmma(sums[i % 2], fragments[i % 2 * 2 + i / 2], rows_at(stage, 2 * unit + i / 2));
      ptx::wgmma_commit();
      if (unit + 1 < UNITS) ptx::wgmma_wait<1>();
    }
    ptx::wgmma_wait<0>();
    release(smem, stage);
  }
#else
  DEVICE void step(u32 stage) {
    ptx::wgmma_fence();
#pragma unroll
    for (int i = 0; i < 8; ++i) {
      const u32 weights = ptx::matrix_at(smem.weights(stage, i % 2) + warp / 4 * 64 * BLOCK);
      wgmma(sums[i % 2], ptx::descriptor(weights + i / 2 * 2), rows_at(stage, i / 2));
    }
    ptx::wgmma_commit();
    ptx::wgmma_wait<0>();
    release(smem, stage);
  }
#endif

  DEVICE void finish(const Channels& channels) {
    ptx::pin(sums[0]), ptx::pin(sums[1]);
    channels.apply(sums, warp);
  }

  // Lanes trade a value, so that each has neighbouring columns and a warp writes whole sectors.
  DEVICE void store_activated(const Arguments& args, const Job& job) {
    activate(args.activation, sums);
    const Channels channels(args, job, job.n_begin);
    const int line = ptx::lane() / 4, odd = line % 2;
#pragma unroll 1
    for (int block = 0; block < 2 - args.gated(); ++block) {
      const int column = channels.column(block, 16 * warp + line + 7 * odd), rows = channels.has(column) ? job.rows : 0;
      u32* first = inner_at(args, job.first_row, column);
      for_each_row([&](int row, float near, float far, float next_near, float next_far) {
        const u32 own = block ? ptx::pack_bf16(next_near, next_far) : ptx::pack_bf16(near, far);
        const u32 pair = __byte_perm(own, __shfl_xor_sync(ptx::ALL_LANES, own, 4), odd ? 0x3276 : 0x5410);
        store_if(row < rows, first, row * 2 * args.width, pair);
      });
    }
  }

  DEVICE void store_rows(Scratch scratch, const Job& job, int pair) const {
    uint2* first = reinterpret_cast<uint2*>(scratch.rows(job.first_row) + 32 * pair) + 8 * warp + ptx::lane() / 4;
    const u32 stride = scratch.layer.pairs() * (2 * PAIR);
    for_each_row([&](int row, float near, float far, float next_near, float next_far) {
      store_if(row < job.rows, first, row * stride, uint2{ptx::pack_bf16(near, far), ptx::pack_bf16(next_near, next_far)});
    });
  }
};
