// The PTX instructions that decode attention uses beyond those of the GEMMs.
#pragma once

#include "instructions.cuh"

namespace ptx {

DEVICE float exp2(float value) {
  asm("ex2.approx.ftz.f32 %0, %0;" : "+f"(value));
  return value;
}

DEVICE u32 pack_fp16(float low, float high) {
  u32 pair;
  asm("cvt.rn.f16x2.f32 %0, %1, %2;" : "=r"(pair) : "f"(high), "f"(low));
  return pair;
}

DEVICE u32 fp8_to_fp16(u16 pair) {
  u32 halves;
  asm("cvt.rn.f16x2.e4m3x2 %0, %1;" : "=r"(halves) : "h"(pair));
  return halves;
}

// As `mma_bf16`.
DEVICE void mma_fp16(float (&d)[4], uint4 a, uint2 b) {
  asm("mma.sync.aligned.m16n8k16.row.col.f32.f16.f16.f32 {%0, %1, %2, %3}, {%4, %5, %6, %7}, {%8, %9},"
      " {%0, %1, %2, %3};"
      : "+f"(d[0]), "+f"(d[1]), "+f"(d[2]), "+f"(d[3]) : "r"(a.x), "r"(a.y), "r"(a.z), "r"(a.w), "r"(b.x), "r"(b.y));
}

// Four 8x8 matrices of 16-bit values. Each lane names one row.
template <bool TRANSPOSED> DEVICE uint4 load_matrices(u32 address) {
  uint4 v;
  if constexpr (TRANSPOSED)
    asm volatile("ldmatrix.sync.aligned.m8n8.x4.trans.shared.b16 {%0, %1, %2, %3}, [%4];"
                 : "=r"(v.x), "=r"(v.y), "=r"(v.z), "=r"(v.w) : "r"(address) : "memory");
  else
    asm volatile("ldmatrix.sync.aligned.m8n8.x4.shared.b16 {%0, %1, %2, %3}, [%4];"
                 : "=r"(v.x), "=r"(v.y), "=r"(v.z), "=r"(v.w) : "r"(address) : "memory");
  return v;
}

// Loads a tile of a paged cache, whose map has the dimensions: 128 bytes, slot, column of 128 bytes, head and page.
DEVICE void tma_load_tile(const TensorMap& map, int page, int head, int slot, u32 to, u32 barrier) {
  asm volatile("cp.async.bulk.tensor.5d.shared::cluster.global.mbarrier::complete_tx::bytes.L2::cache_hint"
               " [%0], [%1, {0, %3, 0, %4, %5}], [%2], %6;"
               ::"r"(to), "l"(&map), "r"(barrier), "r"(slot), "r"(head), "r"(page), "l"(EVICT_FIRST) : "memory");
}

// Another SM sees all of these 16 bytes or none.
DEVICE void store_atomically(uint4* to, uint4 v) {
  asm volatile("{ .reg .b64 a, b; .reg .b128 v; mov.b64 a, {%1, %2}; mov.b64 b, {%3, %4}; mov.b128 v, {a, b};"
               "st.relaxed.gpu.global.b128 [%0], v; }" ::"l"(to), "r"(v.x), "r"(v.y), "r"(v.z), "r"(v.w) : "memory");
}

DEVICE uint4 load_atomically(const uint4* from) {
  uint4 v;
  asm volatile("{ .reg .b64 a, b; .reg .b128 v; ld.relaxed.gpu.global.b128 v, [%4]; mov.b128 {a, b}, v;"
               "mov.b64 {%0, %1}, a; mov.b64 {%2, %3}, b; }"
               : "=r"(v.x), "=r"(v.y), "=r"(v.z), "=r"(v.w) : "l"(from) : "memory");
  return v;
}

}  // namespace ptx
