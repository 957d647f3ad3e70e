// The math warps' loop over jobs. There is a copy of it for each size of tile, and a job takes the smallest that fits.
#pragma once

#if BITS == 8
#include "fp8_products.cuh"
#else
#include "bf16_product.cuh"
#endif
#if !PLAIN
#include "channels.cuh"
#endif

template <class Product>
DEVICE void do_job(const Arguments& args, SharedMemory smem, int warp, u32 number, const Job& job,
                   PipelineState& pipe) {
  const Scratch scratch{args.scratch, args.layer};
#pragma unroll 1
  for (int n = job.n_begin; n < job.n_end; ++n) {
#if BITS != 8
    if (const Channels channels(args, job, n); !channels.has(channels.column(0, warp / 4 * 64))) {
      // This warpgroup's weights all lie past the edge, and the other is faster alone.
#pragma unroll 1
      for (int k = job.k_begin; k < job.k_end; ++k, pipe.advance())
        ptx::wait(smem.weights_landed(pipe.stage), pipe.phase), release(smem, pipe.stage);
      continue;
    }
#endif
    Product product(args, smem, warp);
    if constexpr (requires { product.single; }) product.single = job.phase == UP && !args.gated();
#pragma unroll 1
    for (int k = job.k_begin; k < job.k_end; ++k, pipe.advance()) {
      ptx::wait(smem.weights_landed(pipe.stage), pipe.phase);
      ptx::wait(smem.rows_landed(pipe.stage), pipe.phase);
      product.step(pipe.stage);
    }
    // The job is read anew, so that the loop over k holds none of it in registers.
#if !PLAIN
    product.finish(Channels(args, read_job(smem, number), n));
#endif
    if (job.phase == DOWN) {
      Job own = read_job(smem, number);
      if (!PLAIN) own.first_row += own.part * args.layer.slots();
      product.store_rows(scratch, own, n);
    } else if (Product::SPLITS && args.layer.split_k > 1) {
      if constexpr (Product::SPLITS) product.store_part(scratch, read_job(smem, number));
    } else {
#if BITS == 8
#if !PLAIN
      product.activate(args.activation);
#endif
      if (number > 0) ptx::wait(smem.finished(number - 1), smem.phase_of(number - 1));
      product.stage_activated();
#else
      product.store_activated(args, read_job(smem, number));
#endif
    }
    __syncwarp();
  }
}

template <int ROWS = 8, class... Rest> DEVICE void dispatch(int rows, Rest&... rest) {
#if BITS == 8
  if constexpr (ROWS > 64) do_job<TallProduct>(rest...);
  else if (ROWS == BLOCK_M || rows <= ROWS) do_job<ShortProduct<ROWS>>(rest...);
#else
  if (ROWS == BLOCK_M || rows <= ROWS) do_job<Bf16Product<ROWS>>(rest...);
#endif
  else if constexpr (ROWS < BLOCK_M) dispatch<ROWS / 16 * 16 + 16>(rows, rest...);
}

DEVICE void multiply_jobs(const Arguments& args, SharedMemory smem, int warp) {
  PipelineState pipe;
  for (u32 number = 0;; ++number) {
    const Job job = receive(smem, number);
    if (job.phase == END) return;
    dispatch(job.rows, args, smem, warp, number, job, pipe);
    if (ptx::lane() == 0) ptx::arrive(smem.multiplied(number));
    __syncwarp();
  }
}
