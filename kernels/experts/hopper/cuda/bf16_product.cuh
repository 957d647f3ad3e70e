// A tile's bf16 rows times a pair of blocks of bf16 or 4-bit weights, in the registers of two warpgroups.
//
// The weights are on wgmma's 64-row side at every size of tile, since only that side can come from registers. A
// warpgroup waits for its multiplies at the end of each stage, and the other keeps the tensor cores busy meanwhile.
#pragma once

#include "channels.cuh"
#include "products.cuh"

// The compiler would branch round each of these stores.
DEVICE void store_if(bool wanted, char* to, u32 value) {
  asm volatile("{ .reg .pred p; setp.ne.b32 p, %0, 0; @p st.global.b32 [%1], %2; }"
               ::"r"(int(wanted)), "l"(to), "r"(value) : "memory");
}

DEVICE void store_if(bool wanted, char* to, uint2 value) {
  asm volatile("{ .reg .pred p; setp.ne.b32 p, %0, 0; @p st.global.v2.b32 [%1], {%2, %3}; }"
               ::"r"(int(wanted)), "l"(to), "r"(value.x), "r"(value.y) : "memory");
}

template <int ROWS> class Bf16Product : public ColumnSums<ROWS> {
  using Base = ColumnSums<ROWS>;
  using Base::FRAGMENTS, Base::smem, Base::warp, Base::sums;

  const int group_shift;

  // Of the stage's rows, at so many times 16 of k.
  DEVICE u64 rows_at(u32 stage, int k) const {
    return ptx::descriptor(ptx::matrix_at(smem.rows(stage)) + k / 4 * (BLOCK_M * BLOCK / 16) + k % 4 * 2);
  }

  // For 8 rows mma is faster than wgmma, and gives the same bits.
  DEVICE void multiply_in_warp(const u32 (&fragments)[2][2][4], u32 stage, int unit) {
    const int row = ptx::lane() % 8, piece = unit % 2 * 4 + ptx::lane() / 8;
    uint2 rows[2];
    asm volatile("ldmatrix.sync.aligned.m8n8.x4.shared.b16 {%0, %1, %2, %3}, [%4];"
                 : "=r"(rows[0].x), "=r"(rows[0].y), "=r"(rows[1].x), "=r"(rows[1].y)
                 : "r"(smem.rows(stage) + ((unit / 2 * BLOCK_M + row) * BLOCK + (piece ^ row) * 16)));
#pragma unroll
    for (int i = 0; i < 4; ++i) {
      const u32(&weights)[4] = fragments[i % 2][i / 2];
      ptx::mma_bf16(sums[i % 2], {weights[0], weights[1], weights[2], weights[3]}, rows[i / 2]);
    }
  }

  // Calls `store(wanted, address, index of the sum)` for each of this lane's rows. A tile with 16 rows fewer would have
  // taken a smaller product.
  template <class Store> DEVICE void for_each_store(char* first, u32 row_bytes, int rows, Store store) const {
    const int own = ptx::lane() % 4 * 2;
    char* to = first + own * row_bytes;
#pragma unroll
    for (int i = 0; i < 2 * FRAGMENTS; to += i++ % 2 ? 7 * row_bytes : row_bytes) {
      const int row = i / 2 * 8 + i % 2;
      store(row < ROWS - 16 || row < rows - own, to, i / 2 * 4 + i % 2);
    }
  }

 public:
  DEVICE Bf16Product(const Arguments& args, SharedMemory smem, int warp)
      : Base(args, smem, warp), group_shift(MXFP4 ? 0 : args.group_shift) {
    ptx::pin(sums[0]), ptx::pin(sums[1]);
  }

#if BITS == 4
  // Each 32 of k are dequantized while the 32 before them are multiplied.
  DEVICE void step(u32 stage) {
    constexpr int UNITS = STAGE_K / 32, GROUP_BYTES = 8 * Group::LANE_BYTES;
    const u32 weights = smem.weights(stage) + (warp * UNITS * 512 + ptx::lane() * 16);
    const u32 scales = smem.group_scales(stage) +
                       (warp * (UNITS >> group_shift) * GROUP_BYTES + ptx::lane() / 4 * Group::LANE_BYTES);
    int4 words[UNITS];
    Group groups[UNITS];
    auto load = [&](int unit) {
      words[unit] = ptx::load_shared_words(weights + 512 * unit);
      groups[unit].load(scales + (unit >> group_shift) * GROUP_BYTES);
    };
    load(0);
#pragma unroll
    for (int unit = 0; unit < UNITS; ++unit) {
      if (unit + 1 < UNITS) load(unit + 1);
      u32 fragments[2][2][4];
      groups[unit].dequantize(fragments[0], {u32(words[unit].x), u32(words[unit].y)}, 0);
      groups[unit].dequantize(fragments[1], {u32(words[unit].z), u32(words[unit].w)}, 1);
      if constexpr (ROWS == 8) {
        multiply_in_warp(fragments, stage, unit);
      } else {
        ptx::wgmma_fence();
#pragma unroll
        for (int i = 0; i < 4; ++i) wgmma(sums[i % 2], fragments[i % 2][i / 2], rows_at(stage, 2 * unit + i / 2));
        ptx::wgmma_commit();
        // ptxas serialises all multiplies if any from registers runs on into the next stage.
        if (unit + 1 < UNITS) ptx::wgmma_wait<1>();
        else ptx::wgmma_wait<0>();
      }
    }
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
    for (int block = 0; block < 2; ++block) {
      const int column = channels.column(block, 16 * warp + line + 7 * odd);
      char* first = reinterpret_cast<char*>(inner_at(args, job.first_row, column));
      for_each_store(first, 2 * args.width, job.rows, [&](bool wanted, char* to, int at) {
        const u32 own = ptx::pack_bf16(sums[0][at], sums[0][at + 2]);
        const u32 pair = __byte_perm(own, __shfl_xor_sync(ptx::ALL_LANES, own, 4), odd ? 0x3276 : 0x5410);
        store_if(wanted && channels.has(column), to, pair);
      });
      if (args.gated()) break;
#pragma unroll
      for (int i = 0; i < 4 * FRAGMENTS; ++i) sums[0][i] = sums[1][i];
    }
  }

  DEVICE void store_rows(Scratch scratch, const Job& job, int pair) const {
    char* first = reinterpret_cast<char*>(scratch.rows(job.first_row) + 32 * pair) + 8 * (8 * warp + ptx::lane() / 4);
    for_each_store(first, scratch.layer.pairs() * 2 * PAIR, job.rows, [&](bool wanted, char* to, int at) {
      const auto two = [&](int block) { return ptx::pack_bf16(sums[block][at], sums[block][at + 2]); };
      store_if(wanted, to, uint2{two(0), two(1)});
    });
  }
};
