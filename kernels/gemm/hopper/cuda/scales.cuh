// What a finished sum still needs before it is rounded: nothing, a bias, or a scale for its row and column and a bias.
#pragma once

#include "scheduler.cuh"

constexpr int TILE_Y = Y_SUBTILES * SUBTILE_Y;

// A value for each of the two places along X that a lane holds of a subtile.
struct AlongX {
  float held[X_SUBTILES][2];

  template <class Read> DEVICE void fetch(int warp, Read read) {
#pragma unroll
    for (int i = 0; i < 2 * X_SUBTILES; ++i)
      held[i / 2][i % 2] = read(warp_x(warp, i / 2 * Y_SUBTILES) + i % 2 * 8 + ptx::lane() / 4);
  }

  // The one that goes with a subtile's i-th sum.
  DEVICE float get(int subtile, int i) const { return held[subtile / Y_SUBTILES][i / 2 % 2]; }
};

// A value for each place along Y. A lane needs a quarter of them, so it holds every 32nd and shuffles for the rest.
struct AlongY {
  float held[ceil_div(TILE_Y, 32)];

  template <class Read> DEVICE void fetch(Read read) {
#pragma unroll
    for (int i = 0; i < ceil_div(TILE_Y, 32); ++i) held[i] = read(32 * i + ptx::lane());
  }

  // Calls `use(i, value)` for each of a subtile's sums.
  template <class Use> DEVICE void for_each(int subtile, Use use) const {
    // Through a shuffle, or ptxas holds all eight source lanes in registers for good, and the largest tiles spill.
    const u32 own = ptx::kept(ptx::lane() % 4 * 2);
#pragma unroll
    for (int column = 0; column < 2 * FRAGMENTS; ++column) {
      const int y = subtile_y(subtile) + column / 2 * 8 + column % 2, upper = column / 2 * 4 + column % 2;
      const float value = __shfl_sync(ptx::ALL_LANES, held[y / 32], y % 32 + own);
      use(upper, value);
      use(upper + 2, value);
    }
  }
};

// Past the end of a tensor, the last row's value will do: no result there is stored.
DEVICE float scale_at(const float* scales, int row, int rows, i64 stride) {
  return __int_as_float(ptx::load_in_order(reinterpret_cast<const int*>(scales + min(row, rows - 1) * stride)));
}

DEVICE const char* bias_address(const Arguments& args, int column) {
  return args.bias + min(column, args.n - 1) * args.bias_bytes;
}

// A bf16 is the upper half of an fp32. Reading halves serves both without a branch.
DEVICE float bias_at(const Arguments& args, int column) {
  const u16* halves = reinterpret_cast<const u16*>(bias_address(args, column));
  const u32 is_fp32 = args.bias_bytes / 4;
  return __uint_as_float(u32(halves[is_fp32]) << 16 | halves[0] * is_fp32);
}

// The main loop has applied every scale.
struct NoScales {
  DEVICE void fetch(const Arguments&, const Tile&, int, bool) {}
  DEVICE void apply(const Arguments&, const Tile&, int, int, Subtile&) const {}
};

// Few layers have a bias, so it takes no registers, and waits in L2.
struct Bias {
  DEVICE static void fetch(const Arguments& args, const Tile& tile, int, bool) {
    if (args.bias_bytes)  // a lane's 8 columns are 32 bytes at most, and the warp's span any tile
      asm volatile("prefetch.global.L2 [%0];" ::"l"(bias_address(args, tile.n0 + 8 * ptx::lane())));
  }

  DEVICE static void apply(const Arguments& args, const Tile& tile, int warp, int subtile, Subtile& sum) {
    if (!args.bias_bytes) return;
    auto read = [&](int column) { return bias_at(args, tile.n0 + column); };
    if constexpr (SWAP) {
      AlongX bias;
      bias.fetch(warp, read);
#pragma unroll
      for (int i = 0; i < 4 * FRAGMENTS; ++i) sum[i] += bias.get(subtile, i);
    } else {
      AlongY bias;
      bias.fetch(read);
      bias.for_each(subtile, [&](int i, float value) { sum[i] += value; });
    }
  }
};

// A tile's scales wait in registers from its start, which hides their latency.
class RowScales {
  AlongX x;
  AlongY y;

 public:
  DEVICE void fetch(const Arguments& args, const Tile& tile, int warp, bool first) {
    auto of_a = [&](int row) { return scale_at(args.a_scales, tile.m0 + row, args.m, args.a_scales_row_stride); };
    auto of_b = [&](int row) { return scale_at(args.b_scales, tile.n0 + row, args.n, args.b_scales_row_stride); };
    if (SWAP) x.fetch(warp, of_b);
    else y.fetch(of_b);
    Bias::fetch(args, tile, warp, first);
    if (first) ptx::wait_for_earlier_kernels();  // with constant weights, this warp has not yet
    if (SWAP) y.fetch(of_a);
    else x.fetch(warp, of_a);
  }

  // A's scale always comes first, and nothing is fused, so that swapping the operands changes no bit.
  DEVICE void apply(const Arguments& args, const Tile& tile, int warp, int subtile, Subtile& sum) const {
    y.for_each(subtile, [&](int i, float of_y) {
      const float of_x = x.get(subtile, i);
      sum[i] = __fmul_rn(__fmul_rn(sum[i], SWAP ? of_y : of_x), SWAP ? of_x : of_y);
    });
    Bias::apply(args, tile, warp, subtile, sum);
  }
};
