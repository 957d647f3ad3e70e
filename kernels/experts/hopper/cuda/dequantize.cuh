// Turns 4-bit weights into wgmma's bf16 fragments. repack.py has put each bit where the fewest instructions reach it.
//
// A word is one fragment: a lane's near and far row at one pair of k, and then the same two rows 8 further along k.
#pragma once

#include "config.cuh"
#include "instructions.cuh"

// An e2m1 number whose bits are put at the bottom of a bf16's exponent is 2^-126 of itself. One multiplication makes up
// for that and applies the scale, which is exact. Its factor would overflow for scales above 2, so the repacked scales
// have 126 - 32 added, and the sums make up for the rest.
constexpr float SUM_FACTOR = MXFP4 ? 0x1p32f : 1;

// Of a pair of weights, and one half of a word of scales.
DEVICE u32 scaled(u32 pair, u32 scales, bool high) {
  if (high) asm("{ .reg .b16 l, h; .reg .b32 s; mov.b32 {l, h}, %1; mov.b32 s, {h, h}; mul.bf16x2 %0, %0, s; }"
                : "+r"(pair) : "r"(scales));
  else asm("{ .reg .b16 l, h; .reg .b32 s; mov.b32 {l, h}, %1; mov.b32 s, {l, l}; mul.bf16x2 %0, %0, s; }"
           : "+r"(pair) : "r"(scales));
  return pair;
}

// (bits & mask) | rest, which the compiler would split in two where both are constants.
DEVICE u32 masked_or(u32 bits, u32 mask, u32 rest) {
  asm("lop3.b32 %0, %0, %1, %2, 0xea;" : "+r"(bits) : "r"(mask), "r"(rest));
  return bits;
}

// The bf16 scales of a lane's four rows in one group of k.
class GroupScales {
  u32 words[2];

 public:
  static constexpr int BYTES = MXFP4 ? 4 : 8;

  DEVICE void load(u32 address) {
    if constexpr (MXFP4) {
      const u32 exponents = __float_as_uint(ptx::load_shared(address));
      words[0] = exponents << 7 & 0x7f807f80, words[1] = exponents >> 1 & 0x7f807f80;
    } else {
      const float2 both = ptx::load_shared_2(address);
      words[0] = __float_as_uint(both.x), words[1] = __float_as_uint(both.y);
    }
  }

  DEVICE u32 apply(u32 pair, int block, int far) const {
    return MXFP4 ? scaled(pair, words[far], block) : scaled(pair, words[block], far);
  }
};

// An integer is exact as a bf16, and its product with the scale is rounded once, as in the checkpoint's own bf16 form.
DEVICE void dequantize(u32 (&fragment)[4], u32 word, const GroupScales& scales, int block) {
  if constexpr (MXFP4) {
    constexpr u32 MASK = 0x81c081c0;
    fragment[0] = word & MASK, fragment[1] = word << 6 & MASK, fragment[2] = __funnelshift_r(word, word, 6) & MASK;
    fragment[3] = masked_or(word >> 4, 0x00400040, word << 4 & 0x81808180);
  } else {
#pragma unroll
    for (int i = 0; i < 4; ++i)  // 128 plus the nibble, less 136
      asm("sub.bf16x2 %0, %1, %2;"
          : "=r"(fragment[i]) : "r"(masked_or(word >> 4 * i, 0x000f000f, 0x43004300)), "r"(0x43084308));
  }
#pragma unroll
  for (int i = 0; i < 4; ++i) fragment[i] = scales.apply(fragment[i], block, i % 2);
}
