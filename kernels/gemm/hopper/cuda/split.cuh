// Split-K: the CTAs of a cluster hold one tile's sums over parts of k. The rows of each warp go to one of those CTAs,
// which adds the others' to its own in a fixed order, so that the result is the same on every run.
#pragma once

#include "layout.cuh"

class Split {
  static constexpr int FRAGMENT_BYTES = 16 * 8 * 4, WARP_BYTES = SUBTILES * FRAGMENTS * FRAGMENT_BYTES;

  const Arguments& args;
  const SharedMemory smem;
  const u32 warp;
  u32 slot, owner;  // this warp's rows are the slot-th that the CTA with that part of k owns
  u32 tiles_done = 0;

  // Where the owner keeps this lane's values from one of the others.
  DEVICE u32 inbox(u32 other) const { return room() + other * WARP_BYTES + ptx::lane() * 16; }

  DEVICE void send(const Subtile (&sums)[SUBTILES]) const {
    if (tiles_done > 0) ptx::wait(smem.sums_read(), (tiles_done - 1) % 2);
    const u32 part = ptx::cluster_rank(), to = ptx::in_cta(inbox(part - (part > owner)), owner);
    const u32 barrier = ptx::in_cta(smem.sums_landed(), owner);
#pragma unroll
    for (int i = 0; i < SUBTILES * FRAGMENTS; ++i)
      ptx::send(to + i * FRAGMENT_BYTES, barrier, &sums[i / FRAGMENTS][i % FRAGMENTS * 4]);
  }

  DEVICE void add(Subtile (&sums)[SUBTILES]) const {
#pragma unroll 1
    for (u32 other = 0; other + 1 < args.split_k; ++other)
#pragma unroll
      for (int i = 0; i < SUBTILES * FRAGMENTS; ++i) {
        const float4 theirs = ptx::load_shared_4(inbox(other) + i * FRAGMENT_BYTES);
        float* sum = &sums[i / FRAGMENTS][i % FRAGMENTS * 4];
        sum[0] += theirs.x, sum[1] += theirs.y, sum[2] += theirs.z, sum[3] += theirs.w;
      }
  }

 public:
  DEVICE Split(const Arguments& args, SharedMemory smem, int warp) : args(args), smem(smem), warp(warp) {
    slot = over_split(args, warp), owner = warp - slot * args.split_k;
  }

  // What this warp has received is spent once it is added, so its output may take that place.
  DEVICE u32 room() const { return smem.output + slot * (args.split_k - 1) * WARP_BYTES; }

  // Returns whether this warp owns its rows, and so now holds their whole sums.
  DEVICE bool gather(Subtile (&sums)[SUBTILES]) {
    if (tiles_done == 0) ptx::cluster_wait();  // for the others' barriers to exist
    const bool owns = owner == ptx::cluster_rank();
    if (owns) {
      const u32 owned = over_split(args, MATH_WARPS - 1 - owner) + 1;
      if (slot == 0 && ptx::elect_one())
        ptx::arrive_expecting(smem.sums_landed(), owned * (args.split_k - 1) * WARP_BYTES);
      ptx::wait_for_cluster(smem.sums_landed(), tiles_done % 2);
      add(sums);
    } else {
      send(sums);
    }
    ++tiles_done;
    return owns;
  }

  // An owner lets the others send the next tile's sums.
  DEVICE void make_room() const {
    ptx::wait_until_stores_have_read();
    ptx::fence_for_copy_engine();
    __syncwarp();
    const u32 part = min(ptx::lane(), args.split_k - 1);
    ptx::arrive_in_cluster(ptx::in_cta(smem.sums_read(), part), ptx::lane() == part);
  }
};
