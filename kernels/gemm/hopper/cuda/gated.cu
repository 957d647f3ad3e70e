// The block GEMM of an MLP, which writes `silu(gate) * up` in fp8 with a scale for each 1x128, and never its own sums.
//
// B holds the rows of gate_proj and then those of up_proj. A tile's two subtiles take the same 128 rows of each, so a
// thread ends with both inputs of its SwiGLU, and four lanes with a whole block of a row.
// `d_map` takes the fp8 values as pairs, and `routing` points to their scales.
#include "fp8.cuh"
#include "roles.cuh"

static_assert(KIND == DENSE && BLOCK_N == 2 * BLOCK_K && SUBTILES == 2 && LATE_STORE);

// As `load_weights`, with a tile in two boxes. A pair of CTAs fetches one each.
template <bool SHARED> DEVICE void load_gate_and_up(const Arguments& args, SharedMemory smem) {
  Pace pace(args, smem);
  if (!args.constant_weights) ptx::wait_for_earlier_kernels();
  Scheduler scheduler(args);
  Tile first;
  if (!scheduler.next(first)) return;
  const u64 policy = args.weights_read_once ? ptx::EVICT_FIRST : ptx::EVICT_AS_USUAL;
  if (SHARED) ptx::cluster_wait();
  PipelineState pipe = fill_stages(args, smem, scheduler, first, [&](const Tile& tile, int k_block, u32 stage) {
    auto box = [&](u32 half) { return int3{k_block * BLOCK_K, int((tile.n0 + half * args.n) / 2), 0}; };
    auto room = [&](u32 half) { return smem.b(stage) + half * (SharedMemory::B_BYTES / 2); };
    if (ptx::elect_one()) {
      const u32 full = smem.full(stage), own = ptx::cluster_rank();
      ptx::arrive_expecting(full, SharedMemory::B_BYTES);
      if (SHARED) ptx::tma_load_for_pair(args.b_map, box(own), room(own), full, policy);
#pragma unroll
      for (u32 half = 0; !SHARED && half < 2; ++half) ptx::tma_load(args.b_map, box(half), room(half), full, policy);
    }
    pace.rest();
  });
#pragma unroll 1
  for (int stage = 0; SHARED && stage < args.stages; ++stage, pipe.advance(args.stages))
    ptx::wait(smem.empty(pipe.stage), pipe.phase ^ 1);  // the peer's last signals
}

// The weights' scales come as a group of two rows for each tile, and the main loop reads a tile only to find them.
DEVICE Tile by_its_scales(Tile tile) {
  tile.group = u32(tile.n0) / BLOCK_N, tile.n0 = 0;
  return tile;
}

DEVICE void activate(const Subtile& gate, Subtile& up) {
#pragma unroll
  for (int i = 0; i < 4 * FRAGMENTS; ++i) up[i] = silu_times(gate[i], up[i]);
}

// A warp's 16 rows pass through its room in shared memory, swizzled as the tensor map says.
DEVICE void store_quantized(const Arguments& args, SharedMemory smem, const Tile& tile, int warp,
                            const Subtile& products) {
  const u32 room = smem.output + warp * 16 * BLOCK_K, lane = ptx::kept(ptx::lane());
  const u32 corner = room + lane / 4 * (BLOCK_K + 16) + lane % 4 * 2;
  float* scales = (float*)args.routing + i64(u32(tile.n0) / BLOCK_N) * (4 * ceil_div(args.m, 4)) + tile.m0;
  ptx::wait_until_stores_have_read();
  __syncwarp();
#pragma unroll
  for (int lower = 0; lower < 2; ++lower) {
    float values[2 * FRAGMENTS];
#pragma unroll
    for (int i = 0; i < 2 * FRAGMENTS; ++i) values[i] = products[i / 2 * 4 + 2 * lower + i % 2];
    const float scale = scale_block(values);
    if (const int row = warp_x(warp, 0) + 8 * lower + lane / 4; row < tile.rows && lane % 4 == 0) scales[row] = scale;
#pragma unroll
    for (int i = 0; i < FRAGMENTS; ++i) {
      const u32 address = (corner ^ i / 2 * 16) + i % 2 * 8 + lower * 8 * BLOCK_K;
      ptx::store_shared(address, ptx::pack_fp8(values[2 * i], values[2 * i + 1]));
    }
  }
  ptx::fence_for_copy_engine();
  __syncwarp();
  if (warp_x(warp, 0) < tile.rows && ptx::elect_one()) {
    ptx::tma_store(args.d_map, {tile.n0 / 4, tile.m0 + warp_x(warp, 0), 0}, room);
    ptx::commit_stores();
  }
  __syncwarp();
}

// A tile is activated under the next one's first multiplies, and stored under its second.
DEVICE void compute_gated_tiles(const Arguments& args, SharedMemory smem, int warp) {
  if (!args.constant_weights) ptx::wait_for_earlier_kernels();
  Scheduler scheduler(args);
  MainLoop main_loop(args, smem, warp);
  Tile finished, following;
  if (!scheduler.next(following)) return;
  main_loop.prepare(by_its_scales(following));
  Subtile sums[SUBTILES];
  auto finish = [&](int subtile) {
    if (subtile == 0) activate(sums[0], sums[1]);
    else store_quantized(args, smem, finished, warp, sums[1]);
  };
  for (bool more = true, first = true; more; first = false) {
    const Tile tile = following;
    more = scheduler.next(following);
    main_loop.multiply(by_its_scales(tile), by_its_scales(following), sums, [&](int subtile) {
      if (!first) finish(subtile);
    });
    finished = tile;
    __syncwarp();  // keeps the main loop uniform in ptxas's eyes
  }
  finish(0), finish(1);
  ptx::wait_until_stores_have_read();
}

extern "C" __global__ void __launch_bounds__(THREADS, RESIDENT)
    tilebook_gemm_gated(const __grid_constant__ Arguments args) {
  const int warp = ptx::warp();
  const SharedMemory smem = start_cta(args, warp);
  if (warp < MATH_WARPS) {
    ptx::grow_registers<MATH_REGISTERS>();
    return compute_gated_tiles(args, smem, warp);
  }
  ptx::shrink_registers<LOAD_REGISTERS>();
  if (warp == MATH_WARPS && shares_b(args)) load_gate_and_up<true>(args, smem);
  else if (warp == MATH_WARPS) load_gate_and_up<false>(args, smem);
  else if (warp == MATH_WARPS + 1) load(args, smem, /*weights=*/false);
}
