// Gives each slot its row, and lists the tiles.
//
// Each placing CTA counts all slots and then places its own share of them, so that none waits for another.
#pragma once

#include "layer.cuh"

struct Ids {
  const void* values;
  const int* expert_map;  // from the router's ids to this GPU's, or null
  int total, is_int64;    // the length of that map, and whether the ids have 64 bits

  // This GPU's expert for every STEP-th slot from `first` on, or -1. Each step's loads are in flight together.
  template <int STEP = THREADS, int COUNT>
  DEVICE void read(int (&found)[COUNT], int first, int end, int experts) const {
    const int* words = static_cast<const int*>(values);
    int high[COUNT];
#pragma unroll
    for (int i = 0; i < COUNT; ++i) {
      const i64 slot = min(first + i * STEP, end - 1);
      found[i] = words[slot << is_int64], high[i] = is_int64 ? words[2 * slot + 1] : 0;
    }
#pragma unroll
    for (int i = 0; i < COUNT; ++i) found[i] = high[i] || first + i * STEP >= end ? -1 : found[i];
    if (expert_map) {
#pragma unroll
      for (int& id : found) id = u32(id) < u32(total) ? expert_map[id] : -1;
    }
#pragma unroll
    for (int& id : found) id = u32(id) < u32(experts) ? id : -1;
  }
};

// For up to 32 slots, with a lane for each. It needs no barrier, and reads the ids once.
DEVICE void place_in_one_warp(Scratch scratch, const Ids& ids) {
  const Layer& layer = scratch.layer;
  const int slot = ptx::lane();
  int expert[1];
  ids.read(expert, slot, layer.slots(), layer.experts);
  const u32 alike = __match_any_sync(ptx::ALL_LANES, expert[0]);
  const int rows = __popc(alike), before = __popc(alike & (1u << slot) - 1);
  const bool here = expert[0] >= 0, opens_tile = here && before % layer.block_m == 0;
  // The slots that come before this one, by expert and then by their own order.
  u32 earlier = 0;
#pragma unroll
  for (int other = 0; other < 32; ++other)
    earlier |= u32(u32(__shfl_sync(ptx::ALL_LANES, expert[0], other)) < u32(expert[0])) << other;
  earlier |= alike & (1u << slot) - 1;
  const u32 openers = __ballot_sync(ptx::ALL_LANES, opens_tile);
  const int row = __popc(earlier);
  if (slot == 0) *scratch.tile_count() = __popc(openers);
  if (slot < layer.slots()) scratch.slot_rows()[slot] = here ? row : -1;
  if (here) scratch.row_tokens()[row] = u32(slot) / layer.top_k;
  const Tile tile{expert[0], row, min(layer.block_m, rows - before), rows <= layer.block_m};
  if (opens_tile) scratch.tiles()[__popc(earlier & openers)] = tile;
}

class SlotSorter {
  static constexpr int WARPS = THREADS / 32, AT_ONCE = 8;

  const Scratch scratch;
  const Layer& layer;
  u64* const warp_sums;
  int* const earlier;  // an expert's slots before this CTA's share, and later its next row
  int* const others;

  DEVICE void count(const Ids& ids, int begin) const {
    for (int first = threadIdx.x; first < layer.slots(); first += AT_ONCE * THREADS) {
      int experts[AT_ONCE];
      ids.read(experts, first, layer.slots(), layer.experts);
#pragma unroll
      for (int i = 0; i < AT_ONCE; ++i)
        if (experts[i] >= 0) atomicAdd((first + i * THREADS < begin ? earlier : others) + experts[i], 1);
    }
  }

  // The sum of the values of the threads before this one and of `total`, to which all are then added.
  DEVICE u64 running_sum(u64 value, u64& total) const {
    u64 sum = value;
#pragma unroll
    for (int distance = 1; distance < 32; distance *= 2) {
      const u64 lower = __shfl_up_sync(ptx::ALL_LANES, sum, distance);
      if (ptx::lane() >= distance) sum += lower;
    }
    if (ptx::lane() == 31) warp_sums[threadIdx.x / 32] = sum;
    __syncthreads();
    sum += total - value;
#pragma unroll
    for (int warp = 0; warp < WARPS; ++warp) {
      total += warp_sums[warp];
      if (warp < threadIdx.x / 32) sum += warp_sums[warp];
    }
    return sum;
  }

  DEVICE void list_tiles(int expert, int first_row, int rows, int first_tile, int tiles) const {
#pragma unroll 1
    for (int i = 0, done = 0; i < tiles; ++i, done += layer.block_m)
      scratch.tiles()[first_tile + i] = {expert, first_row + done, min(layer.block_m, rows - done), tiles == 1};
  }

  DEVICE void lay_out(bool lists) const {
    u64 total = 0;  // tiles in the high half, and rows in the low
    for (int first = 0; first < layer.experts; first += THREADS) {
      const int expert = first + threadIdx.x;
      const u32 rows = expert < layer.experts ? earlier[expert] + others[expert] : 0;
      const u32 tiles = ceil_div(rows, layer.block_m);
      const u64 start = running_sum(u64(tiles) << 32 | rows, total);
      if (rows) earlier[expert] += u32(start);
      if (lists) list_tiles(expert, u32(start), rows, start >> 32, tiles);
      __syncthreads();
    }
    if (lists && threadIdx.x == 0) *scratch.tile_count() = total >> 32;
  }

 public:
  // Takes 8 bytes of shared memory for each warp and each expert.
  DEVICE SlotSorter(Scratch scratch, char* shared)
      : scratch(scratch), layer(scratch.layer), warp_sums(reinterpret_cast<u64*>(shared)),
        earlier(reinterpret_cast<int*>(warp_sums + WARPS)), others(earlier + layer.experts) {}

  // A barrier must come between this and `place`.
  DEVICE void clear() const {
    for (int at = threadIdx.x; at < 2 * layer.experts; at += THREADS) earlier[at] = 0;
  }

  DEVICE void place(const Ids& ids, int share, int shares) const {
    const int length = ceil_div(layer.slots(), shares), begin = share * length;
    count(ids, begin);
    __syncthreads();
    lay_out(share == 0);
#pragma unroll 1
    for (int slot = begin + threadIdx.x; slot < min(begin + length, layer.slots()); slot += THREADS) {
      int expert[1];
      ids.read(expert, slot, layer.slots(), layer.experts);
      const int row = expert[0] < 0 ? -1 : atomicAdd(earlier + expert[0], 1);
      scratch.slot_rows()[slot] = row;
      if (row >= 0) scratch.row_tokens()[row] = u32(slot) / layer.top_k;
    }
  }
};
