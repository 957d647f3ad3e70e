// Turns 4-bit weights into wgmma's bf16 fragments. repack.py has put each bit where the fewest instructions reach it.
// Their count is what matters: each takes about a cycle from the tensor cores, however the two are interleaved.
//
// Two words make a block's fragments for 32 of k. A fragment has a lane's near and far row at one pair of k, and then
// the same two rows 8 further along k.
//
// A weight's bits are masked into the bottom of a bf16, where they are a tiny power of two of its value. One
// multiplication makes up for that and applies the scale. Its factor would overflow, so it leaves SUM_FACTOR out.
#pragma once

#include "layer.cuh"

// One half of a word, twice. It costs no instruction in front of those below.
DEVICE u32 both(u32 word, bool high) {
  if (high) asm("{ .reg .b16 l, h; mov.b32 {l, h}, %0; mov.b32 %0, {h, h}; }" : "+r"(word));
  else asm("{ .reg .b16 l, h; mov.b32 {l, h}, %0; mov.b32 %0, {l, l}; }" : "+r"(word));
  return word;
}

DEVICE u32 multiply_pairs(u32 a, u32 b) {
  asm("mul.bf16x2 %0, %0, %1;" : "+r"(a) : "r"(b));
  return a;
}

DEVICE u32 fma_pairs(u32 a, u32 b, u32 c) {
  asm("fma.rn.bf16x2 %0, %0, %1, %2;" : "+r"(a) : "r"(b), "r"(c));
  return a;
}

// An e2m1 number at the bottom of a bf16's exponent is 2^-126 of itself, and the repacked exponents have 126 - 32
// added. The product is exact.
class Mxfp4Group {
  u32 factors[2];  // of the near and the far rows, each for both blocks

 public:
  static constexpr int LANE_BYTES = 4;

  DEVICE void load(u32 address) {
    const u32 exponents = __float_as_uint(ptx::load_shared(address));
    factors[0] = exponents << 7 & 0x7f807f80, factors[1] = exponents >> 1 & 0x7f807f80;
  }

  // A word gives three pairs with a shift and a mask. What is left of two words is merged, and gives two more.
  DEVICE void dequantize(u32 (&fragments)[2][4], uint2 words, int block) const {
    u32 rest;  // the first's bits 3, 4, 10 and 11 of either half, and the second's two further up
    asm("lop3.b32 %0, %1, %2, 0x0c180c18, 0xe4;" : "=r"(rest) : "r"(words.x), "r"(words.y << 2));
#pragma unroll
    for (int step = 0; step < 2; ++step) {
      const u32 word = step ? words.y : words.x;
      const u32 pairs[4] = {word, word << 6, __funnelshift_r(word, word, 6),
                            step ? __funnelshift_r(rest, rest, 4) : rest << 2};
#pragma unroll
      for (int i = 0; i < 4; ++i)
        fragments[step][i] = multiply_pairs(pairs[i] & 0x81c081c0, both(factors[i % 2], block));
    }
  }
};

// A bf16's lowest eight bits count in steps of 2^-133, so a far row's nibble is left where it is 16 times as much. The
// integer times its scale is rounded once, which gives the very weight that the checkpoint decompresses to in bf16.
class Int4Group {
  u32 factors[2], terms[2];  // of either block, each for the near and the far row

 public:
  static constexpr int LANE_BYTES = 8;

  DEVICE void load(u32 address) {
    const float2 scales = ptx::load_shared_2(address);
#pragma unroll
    for (int block = 0; block < 2; ++block) {
      const u32 pair = __float_as_uint(block ? scales.y : scales.x);
      factors[block] = multiply_pairs(pair, 0x70007200);  // 2^97 and 2^101
      terms[block] = multiply_pairs(pair, 0xb100b100);    // -8 * 2^-32
    }
  }

  DEVICE void dequantize(u32 (&fragments)[2][4], uint2 words, int block) const {
#pragma unroll
    for (int i = 0; i < 8; ++i) {
      const u32 nibbles = (i < 4 ? words.x : words.y) >> i / 2 % 2 * 8 & 0x000f000f << i % 2 * 4;
      fragments[i / 4][i % 4] = fma_pairs(nibbles, both(factors[block], i % 2), both(terms[block], i % 2));
    }
  }
};

// The scales of a lane's four rows in one group of k.
#if MXFP4
using Group = Mxfp4Group;
#else
using Group = Int4Group;
#endif
