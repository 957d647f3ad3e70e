// Attention of each sequence's newest few tokens over a paged cache, in one kernel.
#include "decode_loads.cuh"
#include "decode_merge.cuh"
#include "decode_softmax.cuh"

DEVICE float scale_of(const float* scales, int index) {
  return FP8 ? __int_as_float(ptx::load_in_order(reinterpret_cast<const int*>(scales) + index)) : 1;
}

DEVICE void attend(Softmax& softmax, Loads& loads, const Schedule& schedule, const Piece& piece, const Queries& q,
                   int warp) {
  const Sequence& s = piece.sequence;
  const int oldest = schedule.oldest_token(s);
#pragma unroll 1
  for (int place = piece.begin + u32(schedule.begin + warp - piece.begin) % WARPS; place < piece.end; place += WARPS) {
    const int token = (Schedule::newest_tile(s) - (place - s.start)) * TILE;
    const u32 tile = loads.wait_for_tile();
    const bool is_partial = token < oldest || token + TILE > s.length;
    if (is_partial) Softmax::clear_values(tile, oldest - token, s.length - token);
    softmax.add(q, tile, token);
    loads.release_tile(is_partial);
  }
}

extern "C" __global__ void __launch_bounds__(THREADS, 2)
    tilebook_decode_attention(const __grid_constant__ Arguments args) {
  ptx::let_next_kernel_start();
  const SharedMemory smem(args);
  const int warp = ptx::warp();
  if (!args.early) ptx::wait_for_earlier_kernels();

  const Schedule schedule(args, smem);
  Loads loads(args, schedule, warp);
  loads.send_early();
  Queries q(args, schedule);
  int index = schedule.find(schedule.begin);
  Piece piece = schedule.next_piece(index);
  if (piece.part && threadIdx.x == 0) ptx::prefetch_to_l2(own_slot(args, schedule), sizeof(uint4) * PACKETS);
  ptx::wait_for_earlier_kernels();

  if (piece.parts) q.load(args, schedule, piece);
  const float q_scale = scale_of(args.q_scale, schedule.kv_head * args.q_scale_stride);
  const float k_scale = scale_of(args.k_scale, schedule.kv_head * args.k_scale_stride);
  const float v_scale = scale_of(args.v_scale, schedule.kv_head * args.v_scale_stride);
  loads.send_late();
  if (__builtin_expect(schedule.first_padding < args.tokens, false)) clear_padding(args, schedule);
  while (piece.parts) {
    Softmax softmax(args, schedule, piece, q, args.scale * LOG2_E * q_scale * k_scale);
    attend(softmax, loads, schedule, piece, q, warp);
    softmax.store(smem.sums + warp * ROWS * SUM_FLOATS);
    __syncthreads();
    finish(args, schedule, piece, v_scale);
    if (piece.end + GAP >= schedule.end) break;
    piece = schedule.next_piece(index);
    q.load(args, schedule, piece);
    __syncthreads();
  }
}
