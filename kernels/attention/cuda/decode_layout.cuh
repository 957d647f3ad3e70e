// The arguments of decode attention, and its shared memory. decode_config.py counts the same bytes.
#pragma once

#include "config.cuh"
#include "decode_ptx.cuh"

constexpr int THREADS = 32 * WARPS;
constexpr int HEAD_BYTES = FP8 ? HEAD : 2 * HEAD;
constexpr int TILE_BYTES = TILE * 2 * HEAD_BYTES;  // a token's key, and then its value
constexpr int SUM_FLOATS = HEAD + 4;  // a row's sums, maximum and denominator, and padding against bank conflicts

// A row is one query head of one token. A CTA takes ROWS of those of a KV head, and PASSES CTAs take them all.
constexpr int FRAGMENTS = (ROWS + 7) / 8;

constexpr float LOG2_E = 1.4426950409f;
constexpr float LOWEST = -1e30f;  // the maximum of no scores. It is finite, so that differences are never NaN

struct Arguments {
  TensorMap cache;
  const char* q;
  const int *page_table, *lengths, *query_starts;
  const u16* sinks;
  const float *q_scale, *k_scale, *v_scale;
  uint4* workspace;
  uint2* out;
  u32* out_fp8;  // optional, like the sinks and the starts
  float* out_scales;
  i64 q_token_bytes, q_head_bytes, out_stride, out_fp8_stride, out_scales_stride, table_stride;
  u64 page_inverse, round_inverse;  // 2^40 / page_tiles and 2^32 / (WARPS * teams), rounded up. Dividing is slow
  int sequences, tokens, max_queries, max_length, page_tiles, window;
  int q_scale_stride, k_scale_stride, v_scale_stride;
  int stages, min_tiles, early;
  float scale, soft_cap;
};

struct alignas(16) Sequence {
  int start;  // in the line of all sequences' tiles
  int length, first_query, queries;
};

extern __shared__ __align__(1024) char shared[];

struct SharedMemory {
  u32 tiles, barriers;
  u32* written;         // a Bloom filter of the cache's tiles that hold new tokens, with a word for each thread
  float* sums;          // [warp][row][SUM_FLOATS]
  Sequence* sequences;  // and one more, whose start ends the line

  DEVICE explicit SharedMemory(const Arguments& args) {
    const int tile_bytes = WARPS * args.stages * TILE_BYTES;
    tiles = __cvta_generic_to_shared(shared), barriers = tiles + tile_bytes;
    written = reinterpret_cast<u32*>(shared + tile_bytes + 8 * WARPS * args.stages);
    sums = reinterpret_cast<float*>(written + THREADS);
    sequences = reinterpret_cast<Sequence*>(sums + WARPS * ROWS * SUM_FLOATS);
  }
};

// Where a row is among a sequence's queries.
struct Row {
  int token, head;
};
