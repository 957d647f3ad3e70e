// D = A . B^T in fp8 on Hopper, with a scale for each 1x128 of A and each 128x128 of B, and bf16 output.
//
// Two warps load k blocks into a ring of stages, and one to three warpgroups multiply them and write the tiles.
// build.py writes the config into config.cuh. Shapes are arguments, so one cubin serves them all.
#include "epilogue.cuh"
#include "loads.cuh"
#include "mainloop.cuh"

DEVICE void set_up(const Arguments& args, SharedMemory smem) {
  ptx::prefetch_map(args.b_map);
  ptx::prefetch_map(args.a_map);
  if (!args.gather_scales) ptx::prefetch_map(args.a_scales_map);
  if (!SWAP && SPLIT_K == 1) ptx::prefetch_map(args.d_map);
#pragma unroll
  for (int stage = 0; stage < STAGES; ++stage) {
    ptx::init_barrier(smem.full(stage), args.gather_scales ? 2 + 32 : 2);
    ptx::init_barrier(smem.empty(stage), MATH_WARPS * PAIR);
  }
  if (SPLIT_K > 1) {
    ptx::init_barrier(smem.partials_landed(), 1);
    ptx::init_barrier(smem.partials_read(), MATH_WARPS * SPLIT_K);
  }
  ptx::publish_barriers();
}

DEVICE void compute_tiles(const Arguments& args, SharedMemory smem, int warp) {
  // Only the routing and the weights' scales are read here directly. All else waits on the ring.
  if (KIND != DENSE || !args.constant_weights) ptx::wait_for_earlier_kernels();

  Scheduler scheduler(args);
  MainLoop main_loop(args, smem, warp);
  auto epilogue = make_epilogue(args, smem, warp);

  Tile tile;
  bool more = scheduler.next(tile);
  if (more) main_loop.prepare(tile);
  while (more) {
    Slab sums[SLABS] = {};
    main_loop.multiply(tile, sums);
    const Tile finished = tile;
    more = scheduler.next(tile);
    if (more) main_loop.prepare(tile);
    epilogue.store(finished, sums, more);
    __syncwarp();  // keeps the main loop uniform in ptxas's eyes
  }
  epilogue.finish();
}

extern "C" __global__ void __launch_bounds__(THREADS, RESIDENT) tilebook_gemm(const __grid_constant__ Arguments args) {
  extern __shared__ __align__(1024) char shared[];
  // Without the shuffle, ptxas would work this address out anew at each use, from a register that is slow to read.
  const SharedMemory smem{u32(ptx::uniform(__cvta_generic_to_shared(shared)))};
  const int warp = ptx::warp();

  if (warp == MATH_WARPS && ptx::elect_one()) set_up(args, smem);
  __syncthreads();
  // A pair touches each other's barriers from the first load on, a split only in the epilogue, which waits there.
  if (CLUSTER > 1) ptx::cluster_arrive();
  if (PAIR > 1) ptx::cluster_wait();

  if (warp >= MATH_WARPS) {
    // Registers move between whole warpgroups, so a config that moves them has two idle warps here.
    ptx::shrink_registers<LOAD_REGISTERS>();
    if (warp == MATH_WARPS) load_weights(args, smem);
    else if (warp > MATH_WARPS + 1) return;
    else if (args.gather_scales) load_activations<true>(args, smem);
    else load_activations<false>(args, smem);
  } else {
    ptx::grow_registers<MATH_REGISTERS>();
    compute_tiles(args, smem, warp);
  }
}
