// Shares out the work from the lengths on the device, so that one captured launch suits any batch.
//
// All sequences' tiles stand in one line, each sequence's newest first. The line is cut into equal shares, one for each
// team. A team has a CTA for each KV head, so the heads of a page are read at about the same time.
#pragma once

#include "decode_layout.cuh"

// Empty places behind each sequence, which stand for the time that it takes to finish one.
constexpr int GAP = 16384 / TILE_BYTES;

// The part of a sequence that is in this CTA's share.
struct Piece {
  Sequence sequence;
  int begin, end;  // in the line
  int part, parts;
};

struct CacheTile {
  int page, in_page;
};

struct Schedule {
  const Arguments& args;
  const SharedMemory& smem;
  // A CTA waits only for later teams. They get the lower indices, and so start first wherever not all fit at once.
  const int team = gridDim.y - 1 - blockIdx.y;
  const int kv_head = blockIdx.x / PASSES, first_row = blockIdx.x % PASSES * ROWS;
  const int first_padding = first_query(args.sequences);  // the first token that belongs to no sequence
  int share, begin, end;

  // DRAM is idle until this has ended, so the warps do different things. Warp 0 has sequences only in a large batch.
  DEVICE Schedule(const Arguments& args, const SharedMemory& smem) : args(args), smem(smem) {
    const int own = THREADS - 1 - threadIdx.x;
    smem.written[own] = 0;
#pragma unroll 1
    for (int i = own; i < args.sequences; i += THREADS) {
      const int length = ptx::load_in_order(args.lengths + i), first = first_query(i), next = first_query(i + 1);
      const int queries = min(min(next, args.tokens) - max(first, 0), args.max_queries);
      smem.sequences[i] = {0, min(max(length, 0), args.max_length), max(first, 0), max(queries, 0)};
    }
    if (threadIdx.x < WARPS * args.stages) {
      ptx::init_barrier(smem.barriers + 8 * threadIdx.x, 1);
      ptx::publish_barriers();
      ptx::prefetch_map(args.cache);
    }
    __syncthreads();
    if (ptx::warp() == 0) line_up();
#pragma unroll 1
    for (int i = own; i < args.sequences; i += THREADS) note_new_tokens(i);
    __syncthreads();
    const int total = smem.sequences[args.sequences].start;
    const int rounds = (total + WARPS * gridDim.y - 1) * args.round_inverse >> 32;  // in which each warp takes a tile
    share = max(WARPS * rounds, args.min_tiles);
    begin = min(team * share, total), end = min(begin + share, total);
  }

  // A sequence's tile in the cache. For one that does not exist, the page is -1, where TMA gives zeros.
  DEVICE CacheTile locate(int index, u32 tile, bool exists) const {
    const int entry = tile * args.page_inverse >> 40;
    const int page = exists ? ptx::load_in_order(args.page_table + index * args.table_stride + entry) : -1;
    return {page, int(tile - entry * args.page_tiles)};
  }

  // Whether the kernel in front may be writing the tile. That need not be for the sequence that reads it: with prefix
  // caching, one sequence can read a page that another fills in the same step.
  DEVICE bool may_be_written(CacheTile tile) const { return smem.written[bit_of(tile) / 32] >> bit_of(tile) % 32 & 1; }

  DEVICE int first_query(int index) const {
    return args.query_starts ? ptx::load_in_order(args.query_starts + index) : index * args.max_queries;
  }

  DEVICE int oldest_token(const Sequence& s) const { return max(s.length - s.queries + 1 - args.window, 0); }
  DEVICE static int newest_tile(const Sequence& s) { return max(s.length - 1, 0) / TILE; }
  DEVICE int tiles(const Sequence& s) const { return s.queries ? newest_tile(s) - oldest_token(s) / TILE + 1 : 0; }

  DEVICE Row row(u32 index) const {
    return {int((first_row + index) / GROUP), kv_head * GROUP + int((first_row + index) % GROUP)};
  }

  // The index of the sequence that has this place in the line.
  DEVICE int find(int place) const {
    int index = 0;
    for (int step = 1 << (31 - __clz(args.sequences)); step; step /= 2)
      if (index + step < args.sequences && smem.sequences[index + step].start <= place) index += step;
    return index;
  }

  // Moves on to the next sequence with tiles in the share. Past the last one, the piece has no parts.
  DEVICE Piece next_piece(int& index) const {
    while (begin < end && smem.sequences[index].start < end) {
      const Sequence s = smem.sequences[index++];
      const int last = s.start + tiles(s), from = max(s.start, begin), to = min(last, end);
      const int first_team = u32(s.start) / share;
      if (from < to) return {s, from, to, team - first_team, int(u32(last - 1) / share) - first_team + 1};
    }
    return {};
  }

 private:
  DEVICE u32 bit_of(CacheTile tile) const { return (u32(tile.page) * args.page_tiles + tile.in_page) % (32 * THREADS); }

  DEVICE void note_new_tokens(int index) const {
    const Sequence& s = smem.sequences[index];
    const bool exists = s.length && s.queries;
    const u32 first = bit_of(locate(index, max(s.length - s.queries, 0) / TILE, exists));
    const u32 last = bit_of(locate(index, newest_tile(s), exists));
    atomicOr(smem.written + first / 32, 1u << first % 32), atomicOr(smem.written + last / 32, 1u << last % 32);
  }

  DEVICE void line_up() const {
    int total = 0;
    for (int i = ptx::lane(); i - ptx::lane() <= args.sequences; i += 32) {
      const int own = i < args.sequences ? tiles(smem.sequences[i]) : 0, places = own ? own + GAP : 0;
      int sum = places;
#pragma unroll
      for (int distance = 1; distance < 32; distance *= 2) {
        const int before = __shfl_up_sync(ptx::ALL_LANES, sum, distance);
        if (ptx::lane() >= distance) sum += before;
      }
      if (i <= args.sequences) smem.sequences[i].start = total + sum - places;
      total += __shfl_sync(ptx::ALL_LANES, sum, 31);
    }
  }
};
