// The math warps' loop over k. Scales change with every k block, so the tensor cores multiply each block into a
// partial sum, which is then scaled and added to the tile's sum in fp32. With ROWWISE it is only added. With
// BF16 the tensor cores' own sums are in fp32, so they hold the tile's.
#pragma once

#include "scheduler.cuh"

// A tile can begin at any multiple of OFFSET_STEP within a block of weights, and so reach into this many of them.
// A swapped subtile lies within one.
constexpr int WEIGHT_BLOCKS = SWAP ? SUBTILES : ceil_div(BLOCK_N + BLOCK_K - OFFSET_STEP, BLOCK_K);

// The scales of a tile's weights for 32 k blocks. Each lane holds those of one, and a shuffle hands them to the warp.
struct WeightScales {
  float held[WEIGHT_BLOCKS];

  DEVICE void fetch(const Arguments& args, const Tile& tile, int warp, int first_k_block) {
    if (!BLOCKWISE) return;
    // The scales of gated weights come as a group of two rows for each tile.
    const int group = GATED ? u32(tile.n0) / BLOCK_N : tile.group, n0 = GATED ? 0 : tile.n0;
    const float* column = args.b_scales + group * args.b_scales_group_stride +
                          min(first_k_block + ptx::lane(), args.k_blocks - 1) * args.b_scales_k_stride;
#pragma unroll
    for (int i = 0; i < WEIGHT_BLOCKS; ++i) {
      const u32 row = n0 + (SWAP ? subtile_x(warp, i) : i * BLOCK_K);
      held[i] = column[min(row, u32(args.n - 1)) / BLOCK_K * args.b_scales_row_stride];
    }
  }

  DEVICE float get(int block, int k_step) const { return __shfl_sync(ptx::ALL_LANES, held[block], k_step); }
};

// One subtile of one k block on its way through the tensor cores.
struct Partial {
  Subtile values;
  float2 scales[SWAP ? FRAGMENTS : WEIGHT_BLOCKS];  // for a lane's two columns of each fragment, or its two rows
  u32 stage;
};

// A stage is free once every CTA that loads into it has heard so, each from one lane. This is where that lane finds
// its CTA's first `empty` barrier, or 0.
DEVICE u32 barriers_to_signal(const Arguments& args, SharedMemory smem) {
  const bool signals = ptx::lane() <= is_pair(args);
  return ptx::kept(signals ? ptx::in_cta(smem.empty(0), ptx::cluster_rank() ^ ptx::lane()) : 0);
}

class MainLoop {
  const Arguments& args;
  const SharedMemory smem;
  const int warp;
  const KRange k;
  const u32 zero;          // see `release`
  const u32 peer_barriers;
  const int rewind;        // from the last stage's matrices to the first's
  PipelineState pipe;
  u32 x_matrix, y_matrix;  // those of the current stage, kept ready so that nothing stands between its wait and wgmma
  bool loaded = false;     // whether that stage has been seen to be full
  u32 scale_bits = 0;      // depends on every scale that has been read of the oldest stage in use
  WeightScales upcoming;

  DEVICE void advance() {
    pipe.advance(args.stages);
    const int step = pipe.stage == 0 ? rewind : SharedMemory::TILE_BYTES / 16;
    x_matrix += step, y_matrix += step;
  }

  // ptxas does not hold an arrival back until earlier reads of shared memory have landed, and TMA could overwrite the
  // scales under them. A fence would, but stalls small tiles by 3%. So the barrier's address is made to depend on the
  // scales, through a mask that is zero, though only at run time.
  DEVICE void release(u32 stage) {
    const u32 barrier = peer_barriers + SharedMemory::BARRIER_STEP * stage + (scale_bits & zero);
    scale_bits = 0;
    __syncwarp();
    ptx::arrive_in_cluster(barrier, peer_barriers);
  }

  // A k block of one subtile, in four steps of 32 bytes.
  DEVICE void start_multiplies(Subtile& sum, int subtile, bool accumulate) const {
    const u32 x = x_matrix + subtile_x(0, subtile) * (BLOCK_K / 16), y = y_matrix + subtile_y(subtile) * (BLOCK_K / 16);
    ptx::pin(sum);
    ptx::wgmma_fence();
#pragma unroll
    for (int i = 0; i < BLOCK_K / 32; ++i)
      wgmma(sum, ptx::descriptor(x + 2 * i), ptx::descriptor(y + 2 * i), accumulate || i > 0);
    ptx::wgmma_commit();
  }

  template <int OFFSET>
  DEVICE void read_scales(Partial& partial, int subtile, const WeightScales& weights, int k_step) const {
    const u32 a_scales = smem.a_scales(pipe.stage);
    if constexpr (ROWWISE) {
      // Multiplying by a one that the compiler cannot see costs nothing. It would otherwise begin a sum by renaming
      // the partial's registers, and then move them all back.
      const float one = __uint_as_float(__float_as_uint(1.f) | zero);
#pragma unroll
      for (float2& pair : partial.scales) pair = {one, one};
    } else if constexpr (SWAP) {
      const float weight = weights.get(subtile, k_step);
#pragma unroll
      for (int i = 0; i < FRAGMENTS; ++i) {
        const float2 pair = ptx::load_shared_2(a_scales + 4 * (8 * i + ptx::lane() % 4 * 2));
        partial.scales[i] = {pair.x * weight, pair.y * weight};
      }
    } else {
      const u32 row = a_scales + 4 * (warp_x(warp, 0) + ptx::lane() / 4) + 4 * subtile_x(0, subtile);
      const float upper = ptx::load_shared(row), lower = ptx::load_shared(row + 4 * 8);
      const int first_column = OFFSET + subtile_y(subtile);
#pragma unroll
      for (int i = first_column / BLOCK_K; i <= (first_column + SUBTILE_Y - 1) / BLOCK_K; ++i) {
        const float weight = weights.get(i, k_step);
        partial.scales[i] = {upper * weight, lower * weight};
      }
    }
  }

  // Starts a subtile, and does all the bookkeeping that it can while the tensor cores are busy.
  template <int OFFSET> DEVICE void issue(Partial& partial, int subtile, const WeightScales& weights, int k_step) {
    if (subtile == 0 && __builtin_expect(!loaded, 0)) ptx::wait(smem.full(pipe.stage), pipe.phase);
    read_scales<OFFSET>(partial, subtile, weights, k_step);  // first, or ptxas waits for them between two multiplies
    start_multiplies(partial.values, subtile, /*accumulate=*/false);
    partial.stage = pipe.stage;
    if (subtile == SUBTILES - 1) {
      advance();
      loaded = ptx::has_passed(smem.full(pipe.stage), pipe.phase);
    }
  }

  // Adds a subtile whose multiplies have ended to the tile's sum, or with OPENS begins the sum with it.
  template <int OFFSET, bool OPENS = false> DEVICE void retire(Partial& partial, int subtile, Subtile& sum) {
    ptx::pin(partial.values);
    const int first = SWAP ? 0 : (OFFSET + subtile_y(subtile)) / BLOCK_K;
#pragma unroll
    for (int i = first; !ROWWISE && i < (SWAP ? FRAGMENTS : first + 1); ++i)
      scale_bits |= __float_as_uint(partial.scales[i].x) | __float_as_uint(partial.scales[i].y);
    if (subtile == SUBTILES - 1) release(partial.stage);
#pragma unroll
    for (int i = 0; i < 4 * FRAGMENTS; ++i) {
      const float2 pair = partial.scales[SWAP ? i / 4 : (OFFSET + subtile_y(subtile) + i / 4 * 8) / BLOCK_K];
      const float scaled = partial.values[i] * ((SWAP ? i % 2 : i / 2 % 2) ? pair.y : pair.x);
      sum[i] = OPENS ? scaled : sum[i] + scaled;
    }
    if (ROWWISE) ptx::pin(sum);  // or the additions sink past the next multiplies, and keep this partial alive
  }

  // Multiplies K_BLOCKS k blocks. With OVERLAP there are two partials, and one is retired while the next multiplies.
  // None is in flight at the end: ptxas would serialise every wgmma if one crossed a loop's back edge.
  template <int OFFSET, int K_BLOCKS>
  DEVICE void step(Subtile (&sums)[SUBTILES], const WeightScales& weights, int k_step) {
    constexpr int COUNT = K_BLOCKS * SUBTILES, LAG = OVERLAP;
    Partial partials[LAG + 1];
#pragma unroll
    for (int i = 0; i < COUNT + LAG; ++i) {
      if (i < COUNT) issue<OFFSET>(partials[i % (LAG + 1)], i % SUBTILES, weights, k_step + i / SUBTILES);
      if (i < LAG) continue;
      if (i < COUNT) ptx::wgmma_wait<LAG>();
      else ptx::wgmma_wait<0>();
      const int oldest = i - LAG;
      retire<OFFSET>(partials[oldest % (LAG + 1)], oldest % SUBTILES, sums[oldest % SUBTILES]);
    }
  }

  // The first k block of a tile with LATE_STORE. It has code of its own, since a branch in the loop makes ptxas spill.
  template <int OFFSET, class Store> DEVICE void open(Subtile (&sums)[SUBTILES], Store store_last) {
#pragma unroll
    for (int subtile = 0; subtile < SUBTILES; ++subtile) {
      Partial partial;
      issue<OFFSET>(partial, subtile, upcoming, 0);
      store_last(subtile);
      ptx::wgmma_wait<0>();
      retire<OFFSET, true>(partial, subtile, sums[subtile]);
    }
  }

  template <int OFFSET, class Store>
  DEVICE void multiply_at(const Tile& tile, const Tile& following, Subtile (&sums)[SUBTILES], Store store_last) {
    if (LATE_STORE) open<OFFSET>(sums, store_last);
    int k_step = LATE_STORE;
#pragma unroll 1
    for (int first = k.begin; first < k.end; first += 32, k_step = 0) {
      const WeightScales weights = upcoming;
      const bool last = first + 32 >= k.end;
      upcoming.fetch(args, Tile(last ? following : tile), warp, last ? k.begin : first + 32);
      const int count = min(32, k.end - first);
#pragma unroll 1
      for (; k_step + UNROLL <= count; k_step += UNROLL) step<OFFSET, UNROLL>(sums, weights, k_step);
#pragma unroll 1
      for (; UNROLL > 1 && k_step < count; ++k_step) step<OFFSET, 1>(sums, weights, k_step);
    }
  }

  // The loop of BF16. A stage is released while the next one multiplies.
  DEVICE void accumulate(Subtile (&sums)[SUBTILES]) {
    u32 previous = 0;
#pragma unroll 1
    for (int k_block = k.begin; k_block < k.end; ++k_block, advance()) {
      ptx::wait(smem.full(pipe.stage), pipe.phase);
#pragma unroll
      for (int subtile = 0; subtile < SUBTILES; ++subtile) start_multiplies(sums[subtile], subtile, true);
      ptx::wgmma_wait<SUBTILES>();
      if (k_block > k.begin) release(previous);
      previous = pipe.stage;
    }
    ptx::wgmma_wait<0>();
#pragma unroll
    for (Subtile& sum : sums) ptx::pin(sum);
    if (k.begin < k.end) release(previous);  // a split may leave a CTA no k blocks
  }

  // Which weight scale a column takes depends on the tile's offset within its block of weights. Each offset gets its
  // own copy of the loop, so that the choice costs nothing. Those that keep the tile within one block share a copy.
  template <int OFFSET = 0, class... Rest> DEVICE void dispatch(const Tile& tile, Rest&... rest) {
    if constexpr (ROWWISE || SWAP || OFFSET + OFFSET_STEP >= BLOCK_K) multiply_at<OFFSET>(tile, rest...);
    else if constexpr (OFFSET + OFFSET_STEP + BLOCK_N <= BLOCK_K) dispatch<OFFSET + OFFSET_STEP>(tile, rest...);
    else if (u32(tile.n0) % BLOCK_K <= OFFSET) multiply_at<OFFSET>(tile, rest...);
    else dispatch<OFFSET + OFFSET_STEP>(tile, rest...);
  }

  // A warpgroup that has only unused rows leaves the tensor cores to the others, and just releases the stages.
  DEVICE void pass() {
    loaded = false;
#pragma unroll 1
    for (int k_block = k.begin; k_block < k.end; ++k_block, advance()) {
      ptx::wait(smem.full(pipe.stage), pipe.phase);
      release(pipe.stage);
    }
  }

 public:
  DEVICE MainLoop(const Arguments& args, SharedMemory smem, int warp)
      : args(args), smem(smem), warp(warp), k(args), zero(ptx::uniform(args.m >> 31)),
        peer_barriers(barriers_to_signal(args, smem)),
        rewind(ptx::uniform((1 - args.stages) * (SharedMemory::TILE_BYTES / 16))),
        x_matrix(ptx::matrix_at((SWAP ? smem.b(0) : smem.a(0)) + subtile_x(warp, 0) * BLOCK_K)),
        y_matrix(ptx::matrix_at(SWAP ? smem.a(0) : smem.b(0))) {}

  // Starts to fetch a tile's weight scales, whose latency other work can then hide.
  DEVICE void prepare(const Tile& tile) { upcoming.fetch(args, tile, warp, k.begin); }

  // Sums a prepared tile, and prepares the following one. With LATE_STORE the sums are still those of the tile before,
  // and `store_last(subtile)` is called to write each while that subtile's first multiplies run.
  template <class Store>
  DEVICE void multiply(const Tile& tile, const Tile& following, Subtile (&sums)[SUBTILES], Store store_last) {
#pragma unroll
    for (int i = 0; !LATE_STORE && i < SUBTILES * 4 * FRAGMENTS; ++i)
      sums[i / (4 * FRAGMENTS)][i % (4 * FRAGMENTS)] = 0;
    if (SWAP || subtile_x(warp, 0) < tile.rows) {
      if constexpr (BF16) return accumulate(sums);
      else return dispatch(tile, following, sums, store_last);
    }
    prepare(following);
#pragma unroll
    for (int subtile = 0; LATE_STORE && subtile < SUBTILES; ++subtile) store_last(subtile);
    pass();
  }
};
