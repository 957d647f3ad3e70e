// The PTX instructions that the expert kernels and the gated GEMM use beyond the block GEMM's.
#pragma once

#include "ptx.cuh"

namespace ptx {

DEVICE float low_bf16(u32 pair) { return __uint_as_float(pair << 16); }
DEVICE float high_bf16(u32 pair) { return __uint_as_float(pair & 0xffff0000); }

DEVICE u16 pack_fp8(float low, float high) {
  u16 pair;
  asm("cvt.rn.satfinite.e4m3x2.f32 %0, %1, %2;" : "=h"(pair) : "f"(high), "f"(low));
  return pair;
}

DEVICE float rough_tanh(float value) {
  asm("tanh.approx.f32 %0, %0;" : "+f"(value));
  return value;
}

// d += a . b for 16x16 by 16x8 of bf16.
DEVICE void mma_bf16(float (&d)[4], uint4 a, uint2 b) {
  asm("mma.sync.aligned.m16n8k16.row.col.f32.bf16.bf16.f32 {%0, %1, %2, %3}, {%4, %5, %6, %7}, {%8, %9},"
      " {%0, %1, %2, %3};"
      : "+f"(d[0]), "+f"(d[1]), "+f"(d[2]), "+f"(d[3]) : "r"(a.x), "r"(a.y), "r"(a.z), "r"(a.w), "r"(b.x), "r"(b.y));
}

// ---- Shared memory

DEVICE void store_shared(u32 address, u16 value) {
  asm volatile("st.shared.b16 [%0], %1;" ::"r"(address), "h"(value) : "memory");
}

DEVICE void store_shared(u32 address, u32 value) {
  asm volatile("st.shared.b32 [%0], %1;" ::"r"(address), "r"(value) : "memory");
}

DEVICE void store_shared(u32 address, uint2 v) {
  asm volatile("st.shared.v2.b32 [%0], {%1, %2};" ::"r"(address), "r"(v.x), "r"(v.y) : "memory");
}

DEVICE void store_shared(u32 address, int4 v) {
  asm volatile("st.shared.v4.b32 [%0], {%1, %2, %3, %4};" ::"r"(address), "r"(v.x), "r"(v.y), "r"(v.z), "r"(v.w)
               : "memory");
}

DEVICE int4 load_shared_words(u32 address) {
  int4 v;
  asm volatile("ld.shared.v4.b32 {%0, %1, %2, %3}, [%4];" : "=r"(v.x), "=r"(v.y), "=r"(v.z), "=r"(v.w) : "r"(address)
               : "memory");
  return v;
}

// From the given block of 128 bytes on. `arrive_when_words_land` covers these too. The compiler would spend three
// instructions on the address.
DEVICE void copy_16_bytes(u32 to, const char* from, u32 block) {
  asm volatile("{ .reg .u64 at; mad.wide.u32 at, %2, 128, %1; cp.async.cg.shared.global [%0], [at], 16; }"
               ::"r"(to), "l"(from), "r"(block) : "memory");
}

DEVICE void wait_for_own_copies() { asm volatile("cp.async.wait_all;" ::: "memory"); }

// ---- Between CTAs

// What this thread has written or seen before the count is there for whoever reads the count with acquire.
DEVICE void count_up(int* counter) { asm volatile("red.release.gpu.global.add.s32 [%0], 1;" ::"l"(counter) : "memory"); }

// ptxas would share an `atom.add` out among the lanes, and so wait for its answer on the spot.
DEVICE u32 count_up_in_first_lane(int* counter) {
  u32 before;
  asm volatile("{ .reg .pred p; setp.eq.u32 p, %2, 0; @p atom.relaxed.gpu.global.inc.u32 %0, [%1], 0x7fffffff; }"
               : "=r"(before) : "l"(counter), "r"(lane()) : "memory");
  return before;
}

DEVICE int count_up_and_acquire(int* counter) {
  int before;
  asm volatile("atom.acq_rel.gpu.global.add.s32 %0, [%1], 1;" : "=r"(before) : "l"(counter) : "memory");
  return before;
}

DEVICE int load_and_acquire(const int* counter) {
  int value;
  asm volatile("ld.acquire.gpu.global.s32 %0, [%1];" : "=r"(value) : "l"(counter) : "memory");
  return value;
}

// Lets L2 drop a line of 128 bytes without writing it back.
DEVICE void discard_line(const void* line) { asm volatile("discard.global.L2 [%0], 128;" ::"l"(line) : "memory"); }

DEVICE void prefetch_to_l2(const void* from, u32 bytes) {
  asm volatile("cp.async.bulk.prefetch.L2.global [%0], %1;" ::"l"(from), "r"(bytes) : "memory");
}

}  // namespace ptx
