// An expert layer's first kernel. Its first CTAs place the slots, and the others quantise each token once.
//
// With ROUTES it begins at a router's logits.
#include "fp8.cuh"
#include "place.cuh"
#if ROUTES
#include "route.cuh"
#endif

// prepare.py packs this struct.
struct Arguments {
  char* scratch;
  const uint4* x;
  const char* gate_up;
  const int* expert_map;
  void* ids;
  float* weights;
  const void* logits;
  const float* bias;
  const bool* padding;  // the tokens that take no expert, or null
  i64 x_row_vectors, expert_bytes, logits_stride;
  int wide_ids, total;
  int sort_ctas;    // 0 if this launch only routes
  int ahead_bytes;  // of each of the first experts' weights
  int bf16_logits;
  int missing_vectors;  // of the last block of a token, which become zeros
  Layer layer;
#if ROUTES
  Rule rule;
#endif
};

DEVICE void quantize(const Arguments& args, Scratch scratch, u32 cta) {
  constexpr int LANES = BLOCK / 8;
  const u32 k_blocks = args.layer.hidden_blocks, blocks = args.layer.tokens * k_blocks;
  const u32 first = cta * QUANTIZED_BLOCKS + threadIdx.x / LANES, lane = threadIdx.x % LANES;
  if (cta * QUANTIZED_BLOCKS >= blocks) return;
  uint4 loaded[QUANTIZED_BLOCKS * LANES / THREADS];
#pragma unroll
  for (u32 block = first; uint4& vector : loaded) {
    const u32 inside = min(block, blocks - 1), token = inside / k_blocks;
    const bool missing =
        !PLAIN && (inside - token * k_blocks) * LANES + lane >= k_blocks * LANES - args.missing_vectors;
    vector = missing ? uint4{} : args.x[token * args.x_row_vectors + (inside - token * k_blocks) * LANES + lane];
    block += THREADS / LANES;
  }
#pragma unroll
  for (u32 block = first; const uint4& vector : loaded) {
    float values[8];
#pragma unroll
    for (int i = 0; i < 4; ++i)
      values[2 * i] = ptx::low_bf16((&vector.x)[i]), values[2 * i + 1] = ptx::high_bf16((&vector.x)[i]);
    const float scale = scale_block(values);
    if (block < blocks) {
      reinterpret_cast<uint2*>(scratch.x())[i64(block) * LANES + lane] = {four_fp8(values), four_fp8(values + 4)};
      if (lane == 0) scratch.x_scales()[scale_index(block / k_blocks, block % k_blocks, k_blocks)] = scale;
    }
    block += THREADS / LANES;
  }
}

// DRAM would stand idle until the next kernel has its tiles, so a warp of each CTA sends weights on their way to L2.
// They are those of the lowest experts that the first slots name, whose jobs come first.
DEVICE void fetch_ahead(const Arguments& args, const Ids& ids, int slots, u32 cta) {
  constexpr int EXPERTS = 8, SHARES = FETCHING_CTAS / EXPERTS, PIECE = 4096;
  int found[8];
  ids.read<32>(found, ptx::lane(), slots, args.layer.experts);
  int expert = -1;
  for (int rank = 0; rank <= cta % EXPERTS; ++rank) {
    int next = args.layer.experts;
#pragma unroll
    for (int id : found) next = id > expert ? min(next, id) : next;
    expert = __reduce_min_sync(ptx::ALL_LANES, next);
  }
  if (expert == args.layer.experts || !ptx::elect_one()) return;
  for (int at = cta / EXPERTS * PIECE; at < args.ahead_bytes; at += SHARES * PIECE)
    ptx::prefetch_to_l2(args.gate_up + expert * args.expert_bytes + at, PIECE);
}

#if ROUTES
DEVICE void route_token(const Arguments& args, i64 token, int* ids, float* weights) {
  const Router router(args.rule);
  const float* as_fp32 = static_cast<const float*>(args.logits) + token * args.logits_stride;
  const u16* as_bf16 = static_cast<const u16*>(args.logits) + token * args.logits_stride;
  float logits[PER_LANE];
  if (args.bf16_logits) router.read(logits, [&](int at) { return ptx::low_bf16(as_bf16[at]); });
  else router.read(logits, [&](int at) { return as_fp32[at]; });
  const bool skipped = args.padding && args.padding[token];
  const Choice choice = router.route(logits, args.bias, args.layer.top_k);
  if (const int lane = ptx::lane(); lane < args.layer.top_k)
    ids[lane] = skipped ? -1 : choice.id, weights[lane] = skipped ? 0 : choice.weight;
}

DEVICE void route(const Arguments& args, int first_token, int step) {
  const int top_k = args.layer.top_k;
#pragma unroll 1
  for (i64 token = first_token; token < args.layer.tokens; token += step)
    route_token(args, token, static_cast<int*>(args.ids) + token * top_k, args.weights + token * top_k);
}
#endif

// Two CTAs' worth of registers leave room for the main kernel to start beside one.
extern "C" __global__ void __launch_bounds__(THREADS, PER_LANE > 8 ? 1 : 2)
tilebook_prepare_experts(const __grid_constant__ Arguments args) {
  extern __shared__ __align__(16) char shared[];
  const Scratch scratch{args.scratch, args.layer};
  const SlotSorter sorter(scratch, shared);
  const Ids ids{args.ids, args.expert_map, args.total, args.wide_ids};
  const bool places = blockIdx.x < args.sort_ctas;
  ptx::let_next_kernel_start();
  if (places) sorter.clear();
  ptx::wait_for_earlier_kernels();
#if ROUTES
  // A launch that only routes spreads the tokens over its CTAs, where fewer warps compete.
  const int warp = threadIdx.x / 32, spread = places ? 1 : gridDim.x;
  if (places || !args.sort_ctas) route(args, blockIdx.x + spread * warp, spread * (THREADS / 32));
  if (!args.sort_ctas) return;
#endif
  __syncthreads();
  if (!PLAIN && places && args.layer.slots() <= 32) return threadIdx.x < 32 ? place_in_one_warp(scratch, ids) : void();
  if (places) return sorter.place(ids, blockIdx.x, args.sort_ctas);

  const u32 cta = blockIdx.x - args.sort_ctas, ctas = gridDim.x - args.sort_ctas;
  for (int at = cta * THREADS + threadIdx.x; at < args.layer.counters; at += ctas * THREADS)
    scratch.next_ticket()[at] = 0;
  if (!args.ahead_bytes) return quantize(args, scratch, cta);
  if (cta >= FETCHING_CTAS) return quantize(args, scratch, cta - FETCHING_CTAS);
  if (threadIdx.x >= 32) return;
#if ROUTES
  // The placing CTA has yet to write the ids, so this warp routes the first token for itself.
  int* own_ids = reinterpret_cast<int*>(shared);
  route_token(args, 0, own_ids, reinterpret_cast<float*>(own_ids + 32));
  __syncwarp();
  fetch_ahead(args, {own_ids, args.expert_map, args.total, false}, args.layer.top_k, cta);
#else
  fetch_ahead(args, ids, args.layer.slots(), cta);
#endif
}
