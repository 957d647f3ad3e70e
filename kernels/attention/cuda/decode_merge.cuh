// Merges the warps' sums, and then those of the CTAs that share a sequence, in a fixed order. A thread takes four
// elements of a row.
//
// CTAs pass packets of 16 bytes through the workspace. A packet is never zero, so it is its own flag and needs no
// fence. Its reader clears it for the next launch.
#pragma once

#include "decode_schedule.cuh"
#include "fp8.cuh"

constexpr int PACKETS = ROWS * HEAD / 4;                      // of a CTA, which has a slot for them in the workspace
constexpr int UNITS = (PACKETS + THREADS - 1) / THREADS;      // of a thread
constexpr int FAN_IN = UNITS == 1 ? 16 : UNITS == 2 ? 8 : 4;  // as many packets as a thread can have on their way

struct Sums {
  float values[4] = {}, maximum = LOWEST, denominator = 0;

  DEVICE void add(float4 other, float weight, float other_denominator) {
    values[0] += weight * other.x, values[1] += weight * other.y, values[2] += weight * other.z;
    values[3] += weight * other.w, denominator += weight * other_denominator;
  }

  DEVICE void multiply(float factor) {
#pragma unroll
    for (float& value : values) value *= factor;
  }

  DEVICE void normalize(float scale) { multiply(denominator == 0 ? 0 : __fdividef(scale, denominator)); }

  // Four normalized values of 24 bits, the last in the others' lowest bytes, and the logarithm of their denominator.
  DEVICE uint4 to_packet() const {
    const u32 last = __float_as_uint(values[3]);
    const float weight = denominator == 0 ? LOWEST : maximum + __log2f(denominator);
    return {__byte_perm(__float_as_uint(values[0]), last, 0x3215),
            __byte_perm(__float_as_uint(values[1]), last, 0x3216),
            __byte_perm(__float_as_uint(values[2]), last, 0x3217), __float_as_uint(weight) | 1};
  }

  template <int COUNT> DEVICE void add_packets(const uint4 (&packets)[COUNT]) {
    float highest = maximum;
#pragma unroll
    for (const uint4& p : packets) highest = fmaxf(highest, __uint_as_float(p.w));
    const float factor = ptx::exp2(maximum - highest);
    multiply(factor), denominator *= factor, maximum = highest;
#pragma unroll
    for (const uint4& p : packets) {
      const u32 last = __byte_perm(__byte_perm(p.x, p.y, 0x0400), p.z, 0x4210);
      add({__uint_as_float(p.x), __uint_as_float(p.y), __uint_as_float(p.z), __uint_as_float(last)},
          ptx::exp2(__uint_as_float(p.w) - maximum), 1);
    }
  }
};

DEVICE Sums merge_warps(const float* row, int element) {
  Sums sums;
#pragma unroll
  for (int warp = 0; warp < WARPS; ++warp) sums.maximum = fmaxf(sums.maximum, row[warp * ROWS * SUM_FLOATS + HEAD]);
#pragma unroll
  for (int warp = 0; warp < WARPS; ++warp) {
    const float* own = row + warp * ROWS * SUM_FLOATS;
    sums.add(*reinterpret_cast<const float4*>(own + element), ptx::exp2(own[HEAD] - sums.maximum), own[HEAD + 1]);
  }
  return sums;
}

DEVICE uint4* own_slot(const Arguments& args, const Schedule& schedule) {
  return args.workspace + (blockIdx.x * gridDim.y + schedule.team) * PACKETS;
}

DEVICE bool has_unit(int unit) { return PACKETS % THREADS == 0 || unit * THREADS + threadIdx.x < PACKETS; }

// Adds the packets of `count` slots, of at most MOST, which follow this thread's own at steps of `stride` packets.
template <int MOST> DEVICE void merge_packets(Sums (&sums)[UNITS], uint4* own, int count, int stride) {
  uint4 packets[UNITS][MOST];
#pragma unroll
  for (int i = 0; i < UNITS * MOST; ++i) packets[i / MOST][i % MOST] = {0, 0, 0, __float_as_uint(LOWEST)};
  for (u32 least = 0; !least;) {
#pragma unroll
    for (int i = 0; i < UNITS * MOST; ++i)
      if (i % MOST < count && has_unit(i / MOST))
        packets[i / MOST][i % MOST] = ptx::load_atomically(own + (i % MOST + 1) * stride + i / MOST * THREADS);
    least = ~0u;
#pragma unroll
    for (int i = 0; i < UNITS * MOST; ++i) least = min(least, packets[i / MOST][i % MOST].w);
  }
#pragma unroll
  for (int unit = 0; unit < UNITS; ++unit) sums[unit].add_packets(packets[unit]);
#pragma unroll
  for (int i = 0; i < UNITS * MOST; ++i)
    if (i % MOST < count && has_unit(i / MOST)) own[(i % MOST + 1) * stride + i / MOST * THREADS] = {};
}

// All lanes call it. For fp8 they hold one block of 128 between them, which is rounded to bf16 first, as it would be
// on its way to a quantiser of its own.
DEVICE void write_out(const Arguments& args, const float (&values)[4], int token, int column, bool inside) {
  const uint2 pairs = {ptx::pack_bf16(values[0], values[1]), ptx::pack_bf16(values[2], values[3])};
  if (inside) args.out[(token * args.out_stride + column) / 4] = pairs;
  if (!args.out_fp8) return;
  float rounded[4] = {ptx::low_bf16(pairs.x), ptx::high_bf16(pairs.x), ptx::low_bf16(pairs.y), ptx::high_bf16(pairs.y)};
  const float scale = scale_block(rounded);
  if (inside) args.out_fp8[(token * args.out_fp8_stride + column) / 4] = four_fp8(rounded);
  if (inside && ptx::lane() == 0) args.out_scales[column / 128 * args.out_scales_stride + token] = scale;
}

// The parts of a sequence form a tree, since one SM would take long to read them all. Part 0 is its root.
DEVICE void finish(const Arguments& args, const Schedule& schedule, const Piece& piece, float v_scale) {
  if (!has_unit(0)) return;  // whole warps, since ROWS is even
  const int first_row = threadIdx.x / (HEAD / 4), element = threadIdx.x % (HEAD / 4) * 4;
  constexpr int ROW_STEP = THREADS / (HEAD / 4), FEW = UNITS == 1 ? 3 : 1;
  Sums sums[UNITS];
#pragma unroll
  for (int unit = 0; unit < UNITS; ++unit)
    sums[unit] = merge_warps(schedule.smem.sums + min(first_row + unit * ROW_STEP, ROWS - 1) * SUM_FLOATS, element);

  uint4* own = own_slot(args, schedule) + threadIdx.x;
#pragma unroll 1
  for (int step = 1, part = piece.part, behind = piece.parts - 1 - part; behind && part % FAN_IN == 0;) {
    if (behind <= FEW) merge_packets<FEW>(sums, own, behind, step * PACKETS);
    else merge_packets<FAN_IN - 1>(sums, own, behind, step * PACKETS);
    step *= FAN_IN, part /= FAN_IN, behind /= FAN_IN;
  }

#pragma unroll
  for (int unit = 0; unit < UNITS; ++unit) sums[unit].normalize(piece.part ? 1 : v_scale);
  if (piece.part) {
#pragma unroll
    for (int unit = 0; unit < UNITS; ++unit)
      if (has_unit(unit)) ptx::store_atomically(own + unit * THREADS, sums[unit].to_packet());
    return;
  }
#pragma unroll
  for (int unit = 0; unit < UNITS; ++unit) {
    const Row row = schedule.row(first_row + unit * ROW_STEP);
    const bool inside = has_unit(unit) && row.token < piece.sequence.queries;
    write_out(args, sums[unit].values, piece.sequence.first_query + row.token, row.head * HEAD + element, inside);
  }
}

// Tokens behind the last sequence's get zeros, so that no NaN reaches the layers that follow.
DEVICE void clear_padding(const Arguments& args, const Schedule& schedule) {
  if (schedule.first_row) return;
  for (int token = max(schedule.first_padding, 0) + blockIdx.y; token < args.tokens; token += gridDim.y)
    for (int column = 4 * threadIdx.x; column - 4 * ptx::lane() < GROUP * HEAD; column += 4 * THREADS)
      write_out(args, {0, 0, 0, 0}, token, schedule.kv_head * GROUP * HEAD + column, column < GROUP * HEAD);
}
