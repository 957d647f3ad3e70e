// The kernel's arguments, how a tile is divided among warps, and where things lie in shared memory.
//
// wgmma multiplies a 64-row operand, X, by one of 8 to 256 rows, Y. Activations are X and weights Y unless SWAP is
// set, which lets a tile have as few as 8 rows of activations. One such product is a slab. A tile is divided among
// warpgroups along X, and each works through one or two slabs for every k block.
#pragma once

#include "config.cuh"
#include "ptx.cuh"

// launch.py packs this struct. Strides count elements.
struct Arguments {
  TensorMap a_map, b_map, a_scales_map, d_map;
  const float* a_scales;
  const float* b_scales;
  u16* d;
  const int* routing;  // a group for each row (contiguous), or a row count for each group (masked)
  i64 d_group_stride, d_row_stride;
  i64 a_scales_group_stride, a_scales_row_stride, a_scales_k_stride;
  int b_scales_group_stride, b_scales_row_stride, b_scales_k_stride;
  int m, n, k_blocks, groups;
  int a_rows;            // the rows of A that a stage takes: BLOCK_M, or all of a shorter A
  int band;              // tiles along m that are walked before n advances
  int constant_weights;  // no earlier kernel writes B or its scales, so they may be read before those end
  int weights_read_once; // so they need not push anything else out of L2
  int gather_scales;     // A's scales are laid out in a way that TMA cannot read
};

constexpr int BLOCK_K = 128;  // also the side of a block of weights that shares a scale
constexpr int GROUP_ALIGNMENT = 128;

constexpr int MATH_WARPS = 4 * WARPGROUPS;
constexpr int SLABS = X_SLABS * Y_SLABS;
constexpr int FRAGMENTS = SLAB_Y / 8;  // a warp holds 16 rows of a slab, as fragments of 16x8 with 4 values a lane
using Slab = float[4 * FRAGMENTS];

constexpr int PAIR = SHARE_A || SHARE_B ? 2 : 1;
constexpr int CLUSTER = PAIR * SPLIT_K;

static_assert(PAIR == 1 || SPLIT_K == 1, "a cluster either shares an operand or splits k");
static_assert(WARPGROUPS * X_SLABS * 64 == (SWAP ? BLOCK_N : BLOCK_M));
static_assert(Y_SLABS * SLAB_Y == (SWAP ? BLOCK_M : BLOCK_N));

template <int V> struct Int {
  static constexpr int value = V;
};

__host__ __device__ constexpr u32 ceil_div(u32 a, u32 b) { return (a + b - 1) / b; }

DEVICE u32 cluster_rank() { return blockIdx.x % CLUSTER; }

// Where along X a warpgroup's slab begins.
DEVICE int slab_x(int warp, int slab) { return (warp / 4 * X_SLABS + slab / Y_SLABS) * 64; }

// Where along X the 16 rows begin that a warp holds of it.
DEVICE int warp_x(int warp, int slab) { return slab_x(warp, slab) + warp % 4 * 16; }

// Where along Y a slab begins.
__device__ constexpr int slab_y(int slab) { return slab % Y_SLABS * SLAB_Y; }

struct SharedMemory {
  static constexpr int A_BYTES = BLOCK_M * BLOCK_K, B_BYTES = BLOCK_N * BLOCK_K, TILE_BYTES = A_BYTES + B_BYTES;
  static constexpr int SCALE_BYTES = ceil_div(BLOCK_M * 4, 128) * 128;  // TMA writes to multiples of 128 bytes
  static constexpr int OUTPUT = STAGES * TILE_BYTES, SCALES = OUTPUT + OUTPUT_BYTES;
  static constexpr int BARRIERS = SCALES + STAGES * SCALE_BYTES;
  static_assert(BARRIERS + 16 * STAGES + (SPLIT_K > 1 ? 16 : 0) == SMEM_BYTES, "config.py counts differently");

  u32 base;

  DEVICE u32 a(u32 stage) const { return base + stage * TILE_BYTES; }
  DEVICE u32 b(u32 stage) const { return a(stage) + A_BYTES; }
  DEVICE u32 a_scales(u32 stage) const { return base + SCALES + stage * SCALE_BYTES; }
  DEVICE u32 output() const { return base + OUTPUT; }

  DEVICE u32 full(u32 stage) const { return base + BARRIERS + 8 * stage; }  // the stage has been loaded
  DEVICE u32 empty(u32 stage) const { return full(STAGES + stage); }        // every reader is done with it
  DEVICE u32 partials_landed() const { return full(2 * STAGES); }           // split-K: the cluster's sums are here
  DEVICE u32 partials_read() const { return full(2 * STAGES + 1); }         // split-K: the next ones may be sent
};

// A position in the ring of stages. Each warp keeps its own.
struct Ring {
  u32 stage = 0, phase = 0;

  DEVICE void advance() {
    if (++stage == STAGES) stage = 0, phase ^= 1;
  }
};

// The k blocks that this CTA multiplies: all of them, or its share of a split.
struct KRange {
  int begin, end;

  DEVICE explicit KRange(const Arguments& args)
      : begin(SPLIT_K > 1 ? args.k_blocks * cluster_rank() / SPLIT_K : 0),
        end(SPLIT_K > 1 ? args.k_blocks * (cluster_rank() + 1) / SPLIT_K : args.k_blocks) {}
};
