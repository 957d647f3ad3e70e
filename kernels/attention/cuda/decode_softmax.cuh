// One warp's running softmax over its tiles. Keys and values are on the 16-row side of the mma and queries on the
// 8-column side, so a small group wastes little. A lane holds two of each fragment's 8 queries.
#pragma once

#include "decode_schedule.cuh"

constexpr int STEPS = HEAD_BYTES / 32;  // one ldmatrix reads 32 bytes of each token

// Exponents may be this far above the maximum in use before sums are rescaled, which then is rare. fp16 holds 2^15.
constexpr float SLACK = 6;

// TMA lays a tile out in columns of 128 bytes, swizzled.
DEVICE u32 in_tile(int token, int byte) {
  return byte / 128 * TILE * 128 + token * 128 + (byte % 128 ^ token % 8 * 16);
}

struct Queries {
  uint2 words[FRAGMENTS][STEPS];
  float sinks[FRAGMENTS][2] = {};

  DEVICE Queries(const Arguments& args, const Schedule& schedule) {
#pragma unroll
    for (int i = 0; i < 2 * FRAGMENTS; ++i) {
      const int head = schedule.row(i / 2 * 8 + ptx::lane() % 4 * 2 + i % 2).head;
      if (args.sinks) sinks[i / 2][i % 2] = fmaxf(ptx::low_bf16(args.sinks[head]) * LOG2_E, LOWEST);
    }
  }

  DEVICE void load(const Arguments& args, const Schedule& schedule, const Piece& piece) {
#pragma unroll
    for (int f = 0; f < FRAGMENTS; ++f) {
      const Row row = schedule.row(8 * f + ptx::lane() / 4);
      const int token = piece.sequence.first_query + min(row.token, piece.sequence.queries - 1);
      auto* from = reinterpret_cast<const int*>(args.q + token * args.q_token_bytes + row.head * args.q_head_bytes);
#pragma unroll
      for (int step = 0; step < STEPS; ++step) {
        words[f][step].x = ptx::load_in_order(from + 8 * step + ptx::lane() % 4);
        words[f][step].y = ptx::load_in_order(from + 8 * step + 4 + ptx::lane() % 4);
      }
    }
  }
};

class Softmax {
  const Arguments& args;
  const float scale;
  float sums[FRAGMENTS][HEAD / 16][4] = {}, maximum[FRAGMENTS][2], denominator[FRAGMENTS][2];
  int position[FRAGMENTS][2];

  DEVICE void multiply_keys(float (&scores)[FRAGMENTS][4], const Queries& q, u32 tile) const {
    float partial[FRAGMENTS][2][4] = {};  // two chains, since each mma waits for the one before it
#pragma unroll
    for (int step = 0; step < STEPS; ++step) {
      const uint4 k = ptx::load_matrices<false>(tile + in_tile(ptx::lane() % 16, 32 * step + ptx::lane() / 16 * 16));
#pragma unroll
      for (int f = 0; f < FRAGMENTS; ++f) {
        const uint2 words = q.words[f][step];
        if constexpr (FP8) {
          ptx::mma_fp16(partial[f][0], dequantize(k.x, k.y), dequantize(words.x));
          ptx::mma_fp16(partial[f][1], dequantize(k.z, k.w), dequantize(words.y));
        } else {
          ptx::mma_bf16(partial[f][step % 2], k, words);
        }
      }
    }
#pragma unroll
    for (int i = 0; i < 4 * FRAGMENTS; ++i)
      scores[i / 4][i % 4] = scale * (partial[i / 4][0][i % 4] + partial[i / 4][1][i % 4]);
  }

  DEVICE static uint2 dequantize(u32 word) { return {ptx::fp8_to_fp16(word), ptx::fp8_to_fp16(word >> 16)}; }

  DEVICE static uint4 dequantize(u32 upper, u32 lower) {
    const uint2 a = dequantize(upper), b = dequantize(lower);
    return {a.x, b.x, a.y, b.y};
  }

  // Caps and masks the scores, which are exponents of 2. Returns whether one is too far above its maximum.
  DEVICE bool cap_and_mask(float (&scores)[FRAGMENTS][4], int first_token) const {
    if (args.soft_cap > 0) {
      const float cap = args.soft_cap * LOG2_E, slope = __fdividef(2, args.soft_cap);
#pragma unroll
      for (int i = 0; i < 4 * FRAGMENTS; ++i)  // cap * tanh, since a cap of 50 would show the error of `tanh.approx`
        scores[i / 4][i % 4] = cap - __fdividef(2 * cap, 1 + ptx::exp2(slope * scores[i / 4][i % 4]));
    }
    bool too_high = false;
#pragma unroll
    for (int i = 0; i < 4 * FRAGMENTS; ++i) {
      float& score = scores[i / 4][i % 4];
      const u32 age = position[i / 4][i % 2] - (first_token + ptx::lane() / 4 + i % 4 / 2 * 8);
      score = age < args.window ? score : 2 * LOWEST;
      too_high |= score > maximum[i / 4][i % 2] + SLACK;
    }
    return __any_sync(ptx::ALL_LANES, too_high);
  }

  DEVICE void rescale(const float (&scores)[FRAGMENTS][4]) {
#pragma unroll
    for (int i = 0; i < 2 * FRAGMENTS; ++i) {
      const int f = i / 2, column = i % 2;
      float highest = fmaxf(maximum[f][column], fmaxf(scores[f][column], scores[f][column + 2]));
#pragma unroll
      for (int distance = 4; distance < 32; distance *= 2)
        highest = fmaxf(highest, __shfl_xor_sync(ptx::ALL_LANES, highest, distance));
      const float factor = ptx::exp2(maximum[f][column] - highest);
      maximum[f][column] = highest, denominator[f][column] *= factor;
#pragma unroll
      for (auto& sum : sums[f]) sum[column] *= factor, sum[column + 2] *= factor;
    }
  }

  DEVICE uint2 weights_of(const float (&scores)[4], int f) {
    u32 halves[2];
#pragma unroll
    for (int half = 0; half < 2; ++half) {
      const float a = ptx::exp2(scores[2 * half] - maximum[f][0]), b = ptx::exp2(scores[2 * half + 1] - maximum[f][1]);
      denominator[f][0] += a, denominator[f][1] += b;
      halves[half] = ptx::transpose_8x8(FP8 ? ptx::pack_fp16(a, b) : ptx::pack_bf16(a, b));
    }
    return {halves[0], halves[1]};
  }

  DEVICE void multiply_values(const uint2 (&weights)[FRAGMENTS], u32 tile) {
    const int token = ptx::lane() % 8 + ptx::lane() / 16 * 8;
#pragma unroll
    for (int step = 0; step < STEPS; ++step) {
      const int byte = HEAD_BYTES + 32 * step + ptx::lane() / 8 % 2 * 16;
      const uint4 v = ptx::load_matrices<true>(tile + in_tile(token, byte));
#pragma unroll
      for (int f = 0; f < FRAGMENTS; ++f)
        if constexpr (FP8) {
          ptx::mma_fp16(sums[f][2 * step], untangle(v.x, v.z), weights[f]);
          ptx::mma_fp16(sums[f][2 * step + 1], untangle(v.y, v.w), weights[f]);
        } else {
          ptx::mma_bf16(sums[f][step], v, weights[f]);
        }
    }
  }

  // ldmatrix transposes pairs of fp8, so a word has two elements of two tokens. The even elements become the mma's
  // first 8 rows, and the odd ones its last.
  DEVICE static uint4 untangle(u32 early, u32 late) {
    const uint2 a = dequantize(__byte_perm(early, 0, 0x3120)), b = dequantize(__byte_perm(late, 0, 0x3120));
    return {a.x, a.y, b.x, b.y};
  }

 public:
  // A sink is a key without a value, which one warp of one piece counts.
  DEVICE Softmax(const Arguments& args, const Schedule& schedule, const Piece& piece, const Queries& q, float scale)
      : args(args), scale(scale) {
    const Sequence& s = piece.sequence;
    const bool has_sink = args.sinks && piece.part == 0 && threadIdx.x < 32;
#pragma unroll
    for (int i = 0; i < 2 * FRAGMENTS; ++i) {
      const int f = i / 2, column = i % 2, token = schedule.row(8 * f + ptx::lane() % 4 * 2 + column).token;
      position[f][column] = token < s.queries ? s.length - s.queries + token : -1;
      maximum[f][column] = has_sink ? q.sinks[f][column] : LOWEST;
      denominator[f][column] = has_sink && ptx::lane() < 4;
    }
  }

  // A slot outside [from, to) may hold NaN, which a weight of zero would not hide.
  DEVICE static void clear_values(u32 tile, int from, int to) {
    if (const int token = ptx::lane() / 2; token < from || token >= to)
#pragma unroll
      for (int step = 0; step < STEPS; ++step)
        ptx::store_shared(tile + in_tile(token, HEAD_BYTES + 32 * step + ptx::lane() % 2 * 16), int4{});
    __syncwarp();
  }

  DEVICE void add(const Queries& q, u32 tile, int first_token) {
    float scores[FRAGMENTS][4];
    multiply_keys(scores, q, tile);
    if (cap_and_mask(scores, first_token)) rescale(scores);
    uint2 weights[FRAGMENTS];
#pragma unroll
    for (int f = 0; f < FRAGMENTS; ++f) weights[f] = weights_of(scores[f], f);
    multiply_values(weights, tile);
  }

  DEVICE void store(float* rows) const {
#pragma unroll
    for (int i = 0; i < 2 * FRAGMENTS; ++i) {
      const int f = i / 2, column = i % 2, row = 8 * f + ptx::lane() % 4 * 2 + column;
      float total = denominator[f][column];
#pragma unroll
      for (int distance = 4; distance < 32; distance *= 2) total += __shfl_xor_sync(ptx::ALL_LANES, total, distance);
      if (row >= ROWS) continue;
      float* to = rows + row * SUM_FLOATS;
#pragma unroll
      for (int j = 0; j < HEAD / 8; ++j) {
        const int element = j / 2 * 16 + (FP8 ? ptx::lane() / 4 * 2 + j % 2 : ptx::lane() / 4 + j % 2 * 8);
        to[element] = sums[f][j / 2][column + j % 2 * 2];
      }
      if (ptx::lane() < 4) to[HEAD] = maximum[f][column], to[HEAD + 1] = total;
    }
  }
};
