// The main kernel for weights with a scale for each row. The sums take those at the end of k.
#include "layout.cuh"

#define PER_CHANNEL

// The scales of the pair of blocks that a job multiplies as its n-th. `k_stride` leads from a gate row to its up row.
class Channels {
  const float* first;
  int row_stride, to_second;

 public:
  DEVICE Channels(const Arguments& args, const Job& job, int n) {
    const bool up = job.phase == UP;
    const WeightScales& strides = up ? args.gate_up_strides : args.down_strides;
    row_stride = strides.row_stride;
    first = (up ? args.gate_up_scales : args.down_scales) + i64(job.expert) * strides.expert_stride +
            i64(n * (up ? BLOCK : PAIR)) * row_stride;
    // The last pair of the down weights may lack its second block, whose sums are never used.
    to_second = up ? strides.k_stride : 2 * n + 1 < args.layer.hidden_blocks ? BLOCK * row_stride : 0;
  }

  DEVICE const float* at(int block, int row) const { return first + block * to_second + row * row_stride; }

  // The warp that loads weights runs ahead of those that multiply, and brings the scales into L2 for them.
  DEVICE void prefetch() const {
    asm volatile("prefetch.global.L2 [%0];" ::"l"(at(ptx::lane() / 16, ptx::lane() % 16 * 8)));
  }

  // For a short tile, in which a lane has two rows of each block.
  template <int VALUES> DEVICE void scale_short(float (&sums)[2][VALUES], int warp) const {
#pragma unroll
    for (int i = 0; i < 2 * VALUES; ++i)
      sums[i / VALUES][i % VALUES] *= *at(i / VALUES, 16 * warp + ptx::lane() / 4 + i / 2 % 2 * 8);
  }

  // In a tall one it has a quarter of them, so it reads every 32nd and shuffles for the rest.
  DEVICE void scale_tall(float (&sums)[2][BLOCK / 2]) const {
    const u32 own = ptx::kept(ptx::lane() % 4 * 2);  // or ptxas holds all eight source lanes in registers for good
    float held[PAIR / 32];
#pragma unroll
    for (int i = 0; i < PAIR / 32; ++i) held[i] = *at(32 * i / BLOCK, 32 * i % BLOCK + ptx::lane());
#pragma unroll
    for (int i = 0; i < PAIR / 4; ++i) {
      const int row = i / 2 * 8 + i % 2;
      const float scale = __shfl_sync(ptx::ALL_LANES, held[row / 32], row % 32 + own);
      float* upper = &sums[row / BLOCK][row % BLOCK / 8 * 4 + i % 2];
      upper[0] *= scale, upper[2] *= scale;
    }
  }
};

#include "experts.cu"
