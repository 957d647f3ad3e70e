// The kernel's arguments, how a tile is divided among warps, and where things lie in shared memory.
//
// wgmma multiplies a 64-row operand, X, by one of 8 to 256 rows, Y. Activations are X and weights Y unless SWAP is
// set, which lets a tile have as few as 8 rows of activations. One such product is a subtile. A tile is divided among
// warpgroups along X, and each works through one or two subtiles for every k block.
#pragma once

#include "config.cuh"
#include "ptx.cuh"

// launch.py packs this struct. Strides count elements. What the loading warps need comes last, in one cache line.
struct Arguments {
  TensorMap a_map, b_map, a_scales_map, d_map;
  const float* a_scales;
  const float* b_scales;
  u16* d;
  union {
    const int* routing;  // a group for each row (contiguous), or a row count for each group (masked)
    const char* bias;    // without BLOCKWISE, a value for each column
    float* d_scales;     // with GATED, a scale for each 1x128 of D
  };
  i64 d_group_stride, d_row_stride;
  i64 a_scales_group_stride, a_scales_row_stride, a_scales_k_stride;
  int b_scales_group_stride, b_scales_row_stride, b_scales_k_stride;
  int m, n;
  int count_n;            // a cluster's pieces of work along n
  int output_bytes;       // the room for a tile on its way out, or for the sums of a split
  u16 k_blocks, groups;
  u16 swizzle;            // pieces along m that are walked before n advances
  u16 a_rows;             // the rows of A that a stage takes: BLOCK_M, or all of a shorter A
  u16 pace;               // cycles from one early load of weights to the next, or 0 if there are none
  u8 stages;
  u8 staged_subtiles;     // those of a warp that have their own room on the way out: one, or all
  u8 share_a, share_b;    // 1 if a pair of CTAs fetches that operand once for both
  u8 split_k;
  bool constant_weights;  // no earlier kernel writes B or its scales, so they may be read before those end
  bool weights_read_once; // or by all at one time, so they need not push anything else out of L2
  bool gather_scales;     // A's scales are laid out in a way that TMA cannot read
  u16 split_reciprocal;   // 2^15 / split_k, rounded up
  u8 bias_bytes;          // 2 for bf16, 4 for fp32, or 0 if there is no bias
#if BF16
  bool fp32_output;
  bool unaligned_output;  // its rows are not whole vectors of 8 bf16 values, so each value is stored alone
#endif
};

constexpr int BLOCK_K = 128;  // in bytes, as the tensor maps count k. In fp8, the side of a block that shares a scale
constexpr int GROUP_ALIGNMENT = 128;

constexpr bool MAY_PAIR = !SWAP && !SPLIT;

constexpr int MATH_WARPS = 4 * WARPGROUPS;
constexpr int SUBTILES = X_SUBTILES * Y_SUBTILES;
constexpr int FRAGMENTS = SUBTILE_Y / 8;  // a warp holds 16 rows of a subtile, as 16x8 fragments of 4 values a lane
using Subtile = float[4 * FRAGMENTS];

static_assert(WARPGROUPS * X_SUBTILES * 64 == (SWAP ? BLOCK_N : BLOCK_M));
static_assert(Y_SUBTILES * SUBTILE_Y == (SWAP ? BLOCK_M : BLOCK_N));

__host__ __device__ constexpr u32 ceil_div(u32 a, u32 b) { return (a + b - 1) / b; }

// A cluster is either a pair that shares an operand, or the CTAs that split a tile's k.
DEVICE u32 shares_a(const Arguments& args) { return MAY_PAIR ? args.share_a : 0; }
DEVICE u32 shares_b(const Arguments& args) { return MAY_PAIR ? args.share_b : 0; }
DEVICE u32 is_pair(const Arguments& args) { return shares_a(args) | shares_b(args); }

// Divides by split_k, exactly for values below 2^15 / 8.
DEVICE u32 over_split(const Arguments& args, u32 value) { return value * args.split_reciprocal >> 15; }

// Where along X a warpgroup's subtile begins.
DEVICE int subtile_x(int warp, int subtile) { return (warp / 4 * X_SUBTILES + subtile / Y_SUBTILES) * 64; }

// Where along X the 16 rows begin that a warp holds of it.
DEVICE int warp_x(int warp, int subtile) { return subtile_x(warp, subtile) + warp % 4 * 16; }

// Where along Y a subtile begins.
__device__ constexpr int subtile_y(int subtile) { return subtile % Y_SUBTILES * SUBTILE_Y; }

// config.py counts these bytes.
struct SharedMemory {
  static constexpr int A_BYTES = BLOCK_M * BLOCK_K, B_BYTES = BLOCK_N * BLOCK_K, TILE_BYTES = A_BYTES + B_BYTES;
  static constexpr int SCALE_BYTES = ceil_div(BLOCK_M * 4, 128) * 128;  // TMA writes to multiples of 128 bytes
  static constexpr int BARRIER_STEP = 16;

  u32 base, output, scales, barriers;

  DEVICE SharedMemory(const Arguments& args, u32 base)
      : base(base), output(base + args.stages * TILE_BYTES), scales(output + args.output_bytes),
        barriers(scales + args.stages * SCALE_BYTES) {}

  DEVICE u32 a(u32 stage) const { return base + stage * TILE_BYTES; }
  DEVICE u32 b(u32 stage) const { return a(stage) + A_BYTES; }
  DEVICE u32 a_scales(u32 stage) const { return scales + stage * SCALE_BYTES; }

  DEVICE u32 sums_landed() const { return barriers; }    // split-K: the cluster's sums are here
  DEVICE u32 sums_read() const { return barriers + 8; }  // split-K: the next ones may be sent
  DEVICE u32 waited() const { return barriers + 16; }    // the earlier kernels have ended
  DEVICE u32 full(u32 stage) const { return barriers + 24 + BARRIER_STEP * stage; }  // the stage has been loaded
  DEVICE u32 empty(u32 stage) const { return full(stage) + 8; }                      // every reader is done with it
};

// A position in the pipeline's stages. Each warp keeps its own.
struct PipelineState {
  u32 stage = 0, phase = 0;

  DEVICE void advance(u32 stages) {
    if (++stage == stages) stage = 0, phase ^= 1;
  }
};

// The k blocks that this CTA multiplies: all of them, or its share of a split.
struct KRange {
  int begin, end;

  DEVICE explicit KRange(const Arguments& args) : begin(0), end(args.k_blocks) {
    if (!SPLIT) return;
    const int part = ptx::cluster_rank(), share = over_split(args, end), rest = end - share * args.split_k;
    begin = part * share + min(part, rest), end = begin + share + (part < rest);
  }
};
