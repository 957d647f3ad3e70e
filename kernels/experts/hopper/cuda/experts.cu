// Both GEMMs of an expert layer, and the activation between them, as one persistent kernel.
//
// build.py writes the weights' format, the most rows of a tile, and what follows from those, into config.cuh. All sizes
// are arguments. PLAIN is for block fp8 with SwiGLU, whole blocks and no biases, and leaves out what the others need.
#include "finish.cuh"
#include "gather.cuh"
#include "loads.cuh"
#include "multiply.cuh"

DEVICE void set_up_barriers(SharedMemory smem, int warp) {
  if (warp < STAGES) {
    ptx::init_barrier(smem.weights_landed(warp), 1 + SCALE_LANES);  // with TMA
    ptx::init_barrier(smem.rows_landed(warp), (BITS == 8 ? 33 : 32) * GATHER_WARPS);
    ptx::init_barrier(smem.empty(warp), MATH_WARPS);
  }
  if (warp >= MATH_WARPS) {
    static_assert(STAGES <= MATH_WARPS + 4 && smem.JOBS == 4);
    ptx::init_barrier(smem.posted(warp), 1);
    ptx::init_barrier(smem.multiplied(warp), MATH_WARPS);
    ptx::init_barrier(smem.finished(warp), 1);
  }
  ptx::publish_barriers();
}

extern "C" __global__ void __maxnreg__(REGISTERS) tilebook_experts(const __grid_constant__ Arguments args) {
  extern __shared__ __align__(1024) char shared[];
  const int warp = ptx::warp();
  if (warp == MATH_WARPS && ptx::elect_one()) ptx::prefetch_map(args.gate_up_map), ptx::prefetch_map(args.down_map);
#if BITS == 4
  if (warp == 0 && ptx::elect_one())
    ptx::prefetch_map(args.gate_up_scales_map), ptx::prefetch_map(args.down_scales_map);
#endif
  const SharedMemory smem{u32(ptx::uniform(__cvta_generic_to_shared(shared)))};
  if (ptx::elect_one()) set_up_barriers(smem, warp);
  __syncthreads();
  // In this order, so that the kernel behind may read the routing at once.
  ptx::wait_for_earlier_kernels();
  ptx::let_next_kernel_start();

  if (warp >= MATH_WARPS) {
    ptx::shrink_registers<LOAD_REGISTERS>();
    if (warp == MATH_WARPS) load_weights(args, smem);
    else if (warp == MATH_WARPS + 1) finish_jobs(args, smem);
    else gather_rows(args, smem, warp - MATH_WARPS - 2);
  } else {
    ptx::grow_registers<MATH_REGISTERS>();
    multiply_jobs(args, smem, warp);
  }
}
