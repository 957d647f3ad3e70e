// The two warps that gather a job's rows into the pipeline.
//
// The first GEMM reads tokens through the routing, and the second reads its tile's own inner rows. Rows past the tile's
// end keep whatever the stage held, and their sums are never written.
//
// A stage must be filled in the time that it takes to multiply, so all addresses are worked out once for a job.
#pragma once

#include "jobs.cuh"

#if BITS == 8
class Gather {
  static constexpr int THREADS = 32 * GATHER_WARPS, AT_ONCE = THREADS / 8;  // eight lanes copy a row
  static constexpr int COPIES = BLOCK_M / AT_ONCE, SCALES = ceil_div(BLOCK_M, THREADS);

  const SharedMemory smem;
  const int thread, rows;
  const char* values;
  const float4* scales;
  u32 first_blocks[COPIES], first_scales[SCALES];

 public:
  // Those of four k blocks. Rows lie far apart, so a load of their scales takes as long for four as for one.
  struct Scales {
    float4 of_row[SCALES];
  };

  DEVICE Gather(const Arguments&, Scratch scratch, SharedMemory smem, const Job& job, int thread)
      : smem(smem), thread(thread), rows(job.rows) {
    const bool up = job.phase == UP;
    const u32 k_blocks = up ? scratch.layer.hidden_blocks : scratch.layer.width_blocks;
    values = (up ? scratch.x() : scratch.inner()) + thread % 8 * 16;
    scales = reinterpret_cast<const float4*>(up ? scratch.x_scales() : scratch.inner_scales());
    auto source = [&](int row) {
      row = job.first_row + min(row, rows - 1);
      return up ? scratch.row_tokens()[row] : row;
    };
#pragma unroll
    for (int i = 0; i < SCALES; ++i) first_scales[i] = source(thread + i * THREADS) * ceil_div(k_blocks, 4);
#pragma unroll
    for (int i = 0; i < COPIES; ++i) first_blocks[i] = source(thread / 8 + i * AT_ONCE) * k_blocks;
  }

  DEVICE Scales read_scales(u32 k) const {
    Scales four;
#pragma unroll
    for (int i = 0; i < SCALES; ++i) four.of_row[i] = __ldcg(scales + first_scales[i] + k / 4);
    return four;
  }

  // Rows are swizzled as TMA would have them.
  DEVICE void fill(u32 stage, u32 k, const Scales& four, int in_four) const {
    const u32 to = smem.rows(stage) + thread / 8 * BLOCK + (thread % 8 ^ thread / 8) * 16;
    const char* from = values + k * BLOCK;
#pragma unroll
    for (int i = 0; i < COPIES; ++i)
      if (thread / 8 < rows - i * AT_ONCE) ptx::copy_16_bytes(to + i * AT_ONCE * BLOCK, from, first_blocks[i]);
    ptx::arrive_when_words_land(smem.rows_landed(stage));
#pragma unroll
    for (int i = 0; i < SCALES; ++i)
      if (const int row = thread + i * THREADS; row < rows)
        ptx::store_shared(smem.row_scale(stage, row), __float_as_uint((&four.of_row[i].x)[in_four]));
    __syncwarp();
    if (ptx::lane() == 0) ptx::arrive(smem.rows_landed(stage));
  }
};
#else
class Gather {
  static constexpr int THREADS = 32 * GATHER_WARPS, AT_ONCE = THREADS / 8, COPIES = BLOCK_M / AT_ONCE;

  const SharedMemory smem;
  const int thread, rows;
  int bytes_left;  // in a row, from this lane's place in it
  const char* sources[COPIES];

  // Past the end of k it writes zeros, since the weights' zeros would not cancel a stale NaN.
  DEVICE static void copy(u32 to, const char* from, bool past_the_end) {
    asm volatile("{ .reg .pred p; setp.ne.b32 p, %2, 0; cp.async.cg.shared.global [%0], [%1], 16, p; }"
                 ::"r"(to), "l"(from), "r"(int(past_the_end)) : "memory");
  }

 public:
  DEVICE Gather(const Arguments& args, Scratch scratch, SharedMemory smem, const Job& job, int thread)
      : smem(smem), thread(thread), rows(job.rows) {
    const bool up = job.phase == UP;
    const char* values = (up ? args.x : scratch.inner()) + thread % 8 * 16;
    const u32 row_bytes = up ? args.x_row_bytes : 2 * args.width;
    bytes_left = 2 * (up ? args.hidden : args.width) - thread % 8 * 16;
#pragma unroll
    for (int i = 0; i < COPIES; ++i) {
      const int row = job.first_row + min(thread / 8 + i * AT_ONCE, rows - 1);
      sources[i] = values + u64(u32(up ? scratch.row_tokens()[row] : row)) * row_bytes;
    }
  }

  DEVICE void run(const Job& job, PipelineState& pipe) const {
#pragma unroll 1
    for (int n = job.n_begin; n < job.n_end; ++n) {
#pragma unroll 1
      for (int k = job.k_begin; k < job.k_end; ++k, pipe.advance()) {
        const u32 to = smem.rows(pipe.stage) + thread / 8 * BLOCK + (thread % 8 ^ thread / 8) * 16;
        const int offset = k * smem.SLABS * BLOCK;
        ptx::wait(smem.empty(pipe.stage), pipe.phase ^ 1);
#pragma unroll
        for (int i = 0; i < COPIES; ++i) {
          // A taller tile repeats its last row up to a multiple of 16, which saves the instructions of a test.
          if (BLOCK_M == 16 ? thread / 8 + i * AT_ONCE >= rows : i % 2 == 0 && i * AT_ONCE >= rows) break;
          const char* from = sources[i] + offset;
#pragma unroll
          for (int slab = 0; slab < smem.SLABS; ++slab)
            copy(to + (slab * BLOCK_M + i * AT_ONCE) * BLOCK, from + slab * BLOCK, offset + slab * BLOCK >= bytes_left);
        }
        ptx::arrive_when_words_land(smem.rows_landed(pipe.stage));
      }
    }
  }
};
#endif

DEVICE void gather_rows(const Arguments& args, SharedMemory smem, int warp) {
  const Scratch scratch{args.scratch, args.layer};
  PipelineState pipe;
  for (u32 number = 0;; ++number) {
    const Job job = receive(smem, number);
    if (job.phase == END) return ptx::wait_for_own_copies();
    const Gather gather(args, scratch, smem, job, 32 * warp + ptx::lane());
    if (job.phase == DOWN)
      while (ptx::load_and_acquire(scratch.blocks_ready(job.tile)) < args.layer.width_blocks) {}
    __syncwarp();

#if BITS == 8
    Gather::Scales coming = gather.read_scales(job.k_begin);
#pragma unroll 1
    for (int n = job.n_begin; n < job.n_end; ++n) {
#pragma unroll 1
      for (int first = job.k_begin & ~3; first < job.k_end; first += 4) {
        const Gather::Scales held = coming;
        coming = gather.read_scales(first + 4 < job.k_end ? first + 4 : job.k_begin);
#pragma unroll
        for (int i = 0; i < 4; ++i) {
          if (first + i < job.k_begin || first + i >= job.k_end) continue;
          ptx::wait(smem.empty(pipe.stage), pipe.phase ^ 1);
          gather.fill(pipe.stage, first + i, held, i);
          pipe.advance();
        }
      }
    }
#else
    gather.run(job, pipe);
#endif
  }
}
