// D = A . B^T on Hopper: one main loop, with a format and an epilogue.
//
//   BLOCKWISE  fp8 with a scale for each 1x128 of A and each 128x128 of B. With GATED, SwiGLU follows in the epilogue.
//   ROWWISE    fp8 with a scale for each row of A and of B, and a bias. Each k block is still added to the tile's sum
//              in fp32, since the tensor cores' own sums of fp8 keep only about 14 bits.
//   BF16       bf16 with a bias, and any n.
//
// Two warps load k blocks into a pipeline of stages, and one to three warpgroups multiply them and write the tiles.
// build.py writes the tile and what follows from it into config.cuh. Shapes, stages and clusters are arguments, so one
// cubin serves them all. TMA fills the end of the last k block with zeros.
#include "epilogue.cuh"
#include "loads.cuh"
#include "mainloop.cuh"

#if GATED
#include "swiglu.cuh"
using Epilogue = SwigluEpilogue;
#elif BLOCKWISE
using Epilogue = StoreEpilogue<NoScales>;
#elif ROWWISE
using Epilogue = StoreEpilogue<RowScales>;
#else
using Epilogue = StoreEpilogue<Bias>;
#endif

// A warp sets barriers up one at a time, so four share the work.
DEVICE void set_up_barriers(const Arguments& args, SharedMemory smem, int warp) {
#pragma unroll
  for (int first = 0; first < MAX_STAGES; first += 4) {
    if (first + warp >= args.stages) break;
    ptx::init_barrier(smem.full(first + warp), args.gather_scales ? 2 + 32 : 2);
    ptx::init_barrier(smem.empty(first + warp), MATH_WARPS << is_pair(args));
  }
  if (warp == 3) ptx::init_barrier(smem.waited(), 1);
  if (SPLIT && warp == 2) {
    ptx::init_barrier(smem.sums_landed(), 1);
    ptx::init_barrier(smem.sums_read(), MATH_WARPS);
  }
  ptx::publish_barriers();
}

DEVICE void prefetch_maps(const Arguments& args) {
  ptx::prefetch_map(args.b_map);
  ptx::prefetch_map(args.a_map);
  if (!SWAP && !BF16) ptx::prefetch_map(args.d_map);  // a bf16 GEMM may have none
  if (BLOCKWISE && !args.gather_scales) ptx::prefetch_map(args.a_scales_map);
}

DEVICE void compute_tiles(const Arguments& args, SharedMemory smem, int warp) {
  // Only the routing, the weights' scales and the epilogue's are read here directly. All else waits on the pipeline.
  if (KIND != DENSE || !args.constant_weights) ptx::wait_for_earlier_kernels();

  Scheduler scheduler(args);
  MainLoop main_loop(args, smem, warp);
  Epilogue epilogue{args, smem, warp};

  Tile finished, following;
  if (!scheduler.next(following)) return;
  main_loop.prepare(following);
  Subtile sums[SUBTILES];
  for (bool more = true, first = true; more; first = false) {
    const Tile tile = following;
    more = scheduler.next(following);
    if (!LATE_STORE) epilogue.prepare(tile, first);
    main_loop.multiply(tile, following, sums, [&](int subtile) {
      if (!first) epilogue.store_subtile(finished, subtile, sums);
#if ROWWISE  // merely capturing `tile` changes the block GEMM's machine code
      if (subtile == SUBTILES - 1) epilogue.prepare(tile, first);
#endif
    });
    if (!LATE_STORE) epilogue.store(tile, sums, more);
    finished = tile;
    __syncwarp();  // keeps the main loop uniform in ptxas's eyes
  }
  if (LATE_STORE) epilogue.store(finished, sums, false);
  epilogue.finish();
}

// What all warps do before they part.
DEVICE SharedMemory start_cta(const Arguments& args, int warp) {
  extern __shared__ __align__(1024) char shared[];
  if (warp == MATH_WARPS && ptx::elect_one()) prefetch_maps(args);
  // Without the shuffle, ptxas would work this address out anew at each use, from a register that is slow to read.
  const SharedMemory smem(args, ptx::uniform(__cvta_generic_to_shared(shared)));
  if (warp < 4 && ptx::elect_one()) set_up_barriers(args, smem, warp);
  __syncthreads();
  // Whichever warp is the first to touch another CTA's barriers waits for this.
  if (SPLIT || is_pair(args)) ptx::cluster_arrive();
  return smem;
}

extern "C" __global__ void __launch_bounds__(THREADS, RESIDENT) FUNCTION(const __grid_constant__ Arguments args) {
  const int warp = ptx::warp();
  const SharedMemory smem = start_cta(args, warp);
  if (warp >= MATH_WARPS) {
    // Registers move between whole warpgroups, so a config that moves them has two idle warps here.
    ptx::shrink_registers<LOAD_REGISTERS>();
    if (warp <= MATH_WARPS + 1) load(args, smem, warp == MATH_WARPS);
  } else {
    ptx::grow_registers<MATH_REGISTERS>();
    compute_tiles(args, smem, warp);
  }
}
