// Names for the PTX instructions that the kernel uses. Shared memory is addressed by 32-bit offsets throughout.
#pragma once

#define DEVICE __device__ __forceinline__

using u8 = unsigned char;
using u16 = unsigned short;
using u32 = unsigned;
using u64 = unsigned long long;
using i64 = long long;

struct alignas(64) TensorMap {
  u64 opaque[16];
};

namespace ptx {

constexpr u32 ALL_LANES = ~0u;

// ---- Warps and registers

DEVICE int lane() { return threadIdx.x % 32; }

// Tells ptxas that all lanes agree on a value. wgmma and TMA take their operands from the warp's uniform registers,
// and a loop gets to use those only if every branch on the way to it is known to be uniform.
DEVICE int uniform(int value, int lane = 0) { return __shfl_sync(ALL_LANES, value, lane); }

// Makes ptxas keep a value in a register. It would otherwise work it out anew at each use, in the main loop too.
DEVICE u32 kept(u32 value) { return __shfl_sync(ALL_LANES, value, lane()); }

DEVICE int warp() { return uniform(threadIdx.x / 32); }

DEVICE bool elect_one() {
  u32 elected;
  asm volatile("{ .reg .pred p; elect.sync _|p, 0xffffffff; selp.b32 %0, 1, 0, p; }" : "=r"(elected));
  return elected;
}

template <int COUNT> DEVICE void shrink_registers() {
  if constexpr (COUNT > 0) asm volatile("setmaxnreg.dec.sync.aligned.u32 %0;" ::"n"(COUNT));
}

template <int COUNT> DEVICE void grow_registers() {
  if constexpr (COUNT > 0) asm volatile("setmaxnreg.inc.sync.aligned.u32 %0;" ::"n"(COUNT));
}

DEVICE u32 pack_bf16(float low, float high) {
  u32 pair;
  asm("cvt.rn.bf16x2.f32 %0, %1, %2;" : "=r"(pair) : "f"(high), "f"(low));
  return pair;
}

// Transposes an 8x8 matrix of 16-bit values that the warp holds two to a lane.
DEVICE u32 transpose_8x8(u32 pair) {
  asm volatile("movmatrix.sync.aligned.m8n8.trans.b16 %0, %0;" : "+r"(pair));
  return pair;
}

DEVICE u32 cycles() {
  u32 count;
  asm volatile("mov.u32 %0, %clock;" : "=r"(count)::"memory");
  return count;
}

// ---- Programmatic dependent launch

DEVICE void wait_for_earlier_kernels() { asm volatile("griddepcontrol.wait;" ::: "memory"); }
DEVICE void let_next_kernel_start() { asm volatile("griddepcontrol.launch_dependents;" ::: "memory"); }

// A load that the compiler can neither move across the wait nor merge with one on its other side.
DEVICE int load_in_order(const int* address) {
  int value;
  asm volatile("ld.global.s32 %0, [%1];" : "=r"(value) : "l"(address) : "memory");
  return value;
}

// ---- Clusters

// A launch without clusters has one for each CTA.
DEVICE u32 cluster_rank() { return __clusterRelativeBlockRank(); }
DEVICE u32 cluster_index() { return __clusterIdx().x; }
DEVICE u32 cluster_count() { return __clusterGridDimInClusters().x; }

DEVICE void cluster_arrive() { asm volatile("barrier.cluster.arrive.relaxed.aligned;" ::: "memory"); }
DEVICE void cluster_wait() { asm volatile("barrier.cluster.wait.aligned;" ::: "memory"); }

// The same place in the shared memory of another CTA of the cluster.
DEVICE u32 in_cta(u32 address, u32 rank) {
  asm("mapa.shared::cluster.u32 %0, %0, %1;" : "+r"(address) : "r"(rank));
  return address;
}

// Writes 16 bytes to another CTA, and counts them on a barrier there.
DEVICE void send(u32 address, u32 barrier, const float* v) {
  asm volatile("st.async.weak.shared::cluster.mbarrier::complete_tx::bytes.v4.f32 [%0], {%2, %3, %4, %5}, [%1];"
               ::"r"(address), "r"(barrier), "f"(v[0]), "f"(v[1]), "f"(v[2]), "f"(v[3]) : "memory");
}

// ---- Barriers in shared memory

DEVICE void init_barrier(u32 barrier, u32 arrivals) {
  asm volatile("mbarrier.init.shared::cta.b64 [%0], %1;" ::"r"(barrier), "r"(arrivals) : "memory");
}

DEVICE void publish_barriers() {
  asm volatile("fence.mbarrier_init.release.cluster;" ::: "memory");
}

DEVICE void arrive(u32 barrier) {
  asm volatile("mbarrier.arrive.shared::cta.b64 _, [%0];" ::"r"(barrier) : "memory");
}

// Takes what `in_cta` gives. A branch around it could make ptxas doubt that the warp is converged.
DEVICE void arrive_in_cluster(u32 barrier, u32 if_set) {
  asm volatile("{ .reg .pred p; setp.ne.b32 p, %1, 0; @p mbarrier.arrive.shared::cluster.b64 _, [%0]; }"
               ::"r"(barrier), "r"(if_set) : "memory");
}

DEVICE void arrive_expecting(u32 barrier, u32 bytes) {
  asm volatile("mbarrier.arrive.expect_tx.shared::cta.b64 _, [%0], %1;" ::"r"(barrier), "r"(bytes) : "memory");
}

DEVICE void wait(u32 barrier, u32 phase) {
  asm volatile("{ .reg .pred p; AGAIN: mbarrier.try_wait.parity.shared::cta.b64 p, [%0], %1; @!p bra AGAIN; }"
               ::"r"(barrier), "r"(phase) : "memory");
}

// Whether `wait` would return at once.
DEVICE bool has_passed(u32 barrier, u32 phase) {
  u32 passed;
  asm volatile("{ .reg .pred p; mbarrier.test_wait.parity.shared::cta.b64 p, [%1], %2; selp.b32 %0, 1, 0, p; }"
               : "=r"(passed) : "r"(barrier), "r"(phase) : "memory");
  return passed;
}

// As `wait`, for data that other CTAs wrote.
DEVICE void wait_for_cluster(u32 barrier, u32 phase) {
  asm volatile("{ .reg .pred p; AGAIN: mbarrier.try_wait.parity.acquire.cluster.shared::cta.b64 p, [%0], %1;"
               "@!p bra AGAIN; }" ::"r"(barrier), "r"(phase) : "memory");
}

// ---- Shared memory

// Orders this thread's reads and writes of shared memory before those of the copy engine.
DEVICE void fence_for_copy_engine() { asm volatile("fence.proxy.async.shared::cta;" ::: "memory"); }

DEVICE float load_shared(u32 address) {
  float v;
  asm volatile("ld.shared.f32 %0, [%1];" : "=f"(v) : "r"(address));
  return v;
}

DEVICE float2 load_shared_2(u32 address) {
  float2 v;
  asm volatile("ld.shared.v2.f32 {%0, %1}, [%2];" : "=f"(v.x), "=f"(v.y) : "r"(address));
  return v;
}

DEVICE float4 load_shared_4(u32 address) {
  float4 v;
  asm volatile("ld.shared.v4.f32 {%0, %1, %2, %3}, [%4];" : "=f"(v.x), "=f"(v.y), "=f"(v.z), "=f"(v.w) : "r"(address));
  return v;
}

// Rounds one or two 16x8 accumulator fragments to bf16 and stores them. Each lane names one row of 8 values.
template <int FRAGMENTS> DEVICE void store_fragments(u32 address, const float* v) {
  if constexpr (FRAGMENTS == 2)
    asm volatile("stmatrix.sync.aligned.m8n8.x4.shared.b16 [%0], {%1, %2, %3, %4};"
                 ::"r"(address), "r"(pack_bf16(v[0], v[1])), "r"(pack_bf16(v[2], v[3])),
                 "r"(pack_bf16(v[4], v[5])), "r"(pack_bf16(v[6], v[7])) : "memory");
  else
    asm volatile("stmatrix.sync.aligned.m8n8.x2.shared.b16 [%0], {%1, %2};"
                 ::"r"(address), "r"(pack_bf16(v[0], v[1])), "r"(pack_bf16(v[2], v[3])) : "memory");
}

DEVICE void copy_word(u32 to, const float* from) {
  asm volatile("cp.async.ca.shared.global [%0], [%1], 4;" ::"r"(to), "l"(from) : "memory");
}

DEVICE void arrive_when_words_land(u32 barrier) {
  asm volatile("cp.async.mbarrier.arrive.noinc.shared::cta.b64 [%0];" ::"r"(barrier) : "memory");
}

// ---- The tensor copy engine (TMA). Coordinates run from the innermost dimension outwards.

DEVICE void prefetch_map(const TensorMap& map) { asm volatile("prefetch.tensormap [%0];" ::"l"(&map)); }

// What L2 does with the lines that a load brings in, encoded as `createpolicy` would. That instruction's own
// evict_normal is not the default policy: it is much slower on lines that many SMs read at once.
constexpr u64 EVICT_AS_USUAL = 0x1000000000000000, EVICT_FIRST = 0x12f0000000000000;

DEVICE void tma_prefetch(const TensorMap& map, int3 at) {
  asm volatile("cp.async.bulk.prefetch.tensor.3d.L2.global [%0, {%1, %2, %3}];"
               ::"l"(&map), "r"(at.x), "r"(at.y), "r"(at.z) : "memory");
}

DEVICE void tma_load(const TensorMap& map, int3 at, u32 to, u32 barrier, u64 policy = EVICT_AS_USUAL) {
  asm volatile("cp.async.bulk.tensor.3d.shared::cluster.global.mbarrier::complete_tx::bytes.L2::cache_hint"
               " [%0], [%1, {%3, %4, %5}], [%2], %6;"
               ::"r"(to), "l"(&map), "r"(barrier), "r"(at.x), "r"(at.y), "r"(at.z), "l"(policy) : "memory");
}

// Delivers one box to both CTAs of a pair, and counts it on the barrier of each.
DEVICE void tma_load_for_pair(const TensorMap& map, int3 at, u32 to, u32 barrier, u64 policy) {
  asm volatile("cp.async.bulk.tensor.3d.shared::cluster.global.mbarrier::complete_tx::bytes.multicast::cluster"
               ".L2::cache_hint [%0], [%1, {%3, %4, %5}], [%2], %6, %7;"
               ::"r"(to), "l"(&map), "r"(barrier), "r"(at.x), "r"(at.y), "r"(at.z), "h"(u16(0b11)), "l"(policy)
               : "memory");
}

DEVICE void tma_store(const TensorMap& map, int3 at, u32 from) {
  asm volatile("cp.async.bulk.tensor.3d.global.shared::cta.bulk_group [%0, {%2, %3, %4}], [%1];"
               ::"l"(&map), "r"(from), "r"(at.x), "r"(at.y), "r"(at.z) : "memory");
}

DEVICE void commit_stores() { asm volatile("cp.async.bulk.commit_group;" ::: "memory"); }
DEVICE void wait_until_stores_have_read() { asm volatile("cp.async.bulk.wait_group.read 0;" ::: "memory"); }

// ---- Tensor cores. `wgmma` itself names every accumulator register, so it is generated with the config.

// The half of a matrix descriptor that varies: the address in units of 16 bytes. An address carries the CTA's rank
// in its top bits, which must go here and nowhere else.
DEVICE u32 matrix_at(u32 address) { return 1 << 16 | (address & 0x3ffff) >> 4; }

// The other half says that rows are 128 bytes, swizzled, with 1024 bytes from each 8 rows to the next.
DEVICE u64 descriptor(u32 matrix) { return u64(0x40000040) << 32 | matrix; }

DEVICE void wgmma_fence() { asm volatile("wgmma.fence.sync.aligned;" ::: "memory"); }
DEVICE void wgmma_commit() { asm volatile("wgmma.commit_group.sync.aligned;" ::: "memory"); }

template <int PENDING> DEVICE void wgmma_wait() {
  asm volatile("wgmma.wait_group.sync.aligned %0;" ::"n"(PENDING) : "memory");
}

// Keeps the compiler from moving uses of these registers across a fence or a wait.
template <int COUNT> DEVICE void pin(float (&registers)[COUNT]) {
#pragma unroll
  for (float& r : registers) asm volatile("" : "+f"(r)::"memory");
}

}  // namespace ptx
