// What all kernels of an expert layer share: its sizes, and the scratch memory through which they hand on their work.
//
// A slot is one of a token's top-k choices. Each slot whose expert is on this GPU gets a row, and an expert's rows lie
// together with no padding. Their order varies from run to run, which no result shows: a row's sums involve no other.
#pragma once

#include "config.cuh"
#include "instructions.cuh"

constexpr int BLOCK = 128;       // the values of a row, or the side of a square of weights, that share a scale
constexpr int PAIR = 2 * BLOCK;  // the weight rows that are multiplied at a time: a gate block and its up block, or
                                 // two neighbouring blocks of the down weights

// What the sums of dequantized weights have yet to be multiplied by. dequantize.cuh says why.
constexpr float SUM_FACTOR = BITS == 4 ? 0x1p32f : 1;

__host__ __device__ constexpr u32 ceil_div(u32 a, u32 b) { return (a + b - 1) / b; }

DEVICE i64 scale_index(i64 row, u32 block, u32 row_blocks) { return row * (4 * ceil_div(row_blocks, 4)) + block; }

// Some rows of one expert.
struct alignas(16) Tile {
  int expert, first_row, rows;
  int alone;  // whether the expert has no other tile, so that its weights are read once
};

// scratch.py packs this struct, and says how large each part is.
struct Layer {
  i64 tiles_at, row_tokens_at, slot_rows_at, x_at, x_scales_at, inner_at, inner_scales_at, parts_at, rows_at;
  int tokens, top_k, experts, hidden_blocks;
  int width_blocks;  // the jobs of the first GEMM that make up a tile's inner rows
  int block_m, split_k, max_tiles, counters;

  DEVICE int slots() const { return tokens * top_k; }
  DEVICE int pairs() const { return ceil_div(hidden_blocks, 2); }
};

struct Scratch {
  char* base;
  const Layer& layer;

  template <class T> DEVICE T* at(i64 offset) const { return reinterpret_cast<T*>(base + offset); }

  // The counters, which begin at zero.
  DEVICE int* next_ticket() const { return at<int>(0); }
  DEVICE int* blocks_ready(int tile) const { return at<int>(128) + tile; }  // of the tile's inner rows
  DEVICE int* parts_done(int tile, int block) const {
    return blocks_ready(layer.max_tiles) + tile * layer.width_blocks + block;
  }

  DEVICE Tile* tiles() const { return at<Tile>(layer.tiles_at) + 1; }
  DEVICE int* tile_count() const { return at<int>(layer.tiles_at); }
  DEVICE int* row_tokens() const { return at<int>(layer.row_tokens_at); }
  DEVICE int* slot_rows() const { return at<int>(layer.slot_rows_at); }  // -1 where the expert is not here

  // The tokens in fp8, and the activation of each row. Both have whole blocks, and a scale for each, in rows of whole
  // vectors. For weights that are not fp8 there are only the inner rows, in bf16 and of the layer's own width.
  DEVICE char* x() const { return at<char>(layer.x_at); }
  DEVICE float* x_scales() const { return at<float>(layer.x_scales_at); }
  DEVICE char* inner() const { return at<char>(layer.inner_at); }
  DEVICE float* inner_scales() const { return at<float>(layer.inner_scales_at); }

  // Under split-K, a row's sums for one gate block and its up block: PAIR floats for each part of k.
  DEVICE float4* parts(int row, int block) const {
    return at<float4>(layer.parts_at) + (i64(row) * layer.width_blocks + block) * layer.split_k * (PAIR / 4);
  }

  // A row's output in bf16. Within a pair of blocks the columns lie as the math warps hold them: vector 4w + q has
  // columns 16w + 2q and the next, then the two that are 8 further on, and then the same four of the second block.
  // For weights that are not fp8, it has the first of each of those pairs, and then the second of each.
  DEVICE uint4* rows(int row) const { return at<uint4>(layer.rows_at) + i64(row) * layer.pairs() * (PAIR / 8); }
};
