// From a router's logits to each token's experts and their weights, a warp for a token.
//
// Lanes hold runs of neighbouring experts, laid out so that each group of experts has a power of two of lanes. Of equal
// scores, the lower id wins.
#pragma once

#include "layer.cuh"

// prepare.py packs this struct.
struct Rule {
  int total, groups, top_groups;
  int group_lanes, per_lane;
  int sigmoid;  // else softmax
  int normalize;
  float scale;
};

// Orders as the floats do. 0 is kept for an expert that is out of the running, and NaN comes last of the others, so
// that a token of padding still gets ids that exist.
DEVICE u32 rank_of(float score) {
  const u32 bits = __float_as_uint(score);
  return score != score ? 1 : bits >> 31 ? ~bits : bits | 1u << 31;
}

DEVICE float warp_sum(float value) {
#pragma unroll
  for (int distance = 1; distance < 32; distance *= 2) value += __shfl_xor_sync(ptx::ALL_LANES, value, distance);
  return value;
}

struct Choice {
  int id;
  float weight;
};

class Router {
  static constexpr float LOWEST = -3.4e38f;

  const Rule& rule;
  int group, first, count;  // of this lane's experts

  DEVICE static void apply_softmax(float (&scores)[PER_LANE]) {
    float largest = LOWEST, sum = 0;
#pragma unroll
    for (float logit : scores) largest = fmaxf(largest, logit);
#pragma unroll
    for (int distance = 1; distance < 32; distance *= 2)
      largest = fmaxf(largest, __shfl_xor_sync(ptx::ALL_LANES, largest, distance));
#pragma unroll
    for (float& score : scores) sum += score = __expf(score - largest);
    const float inverse = __fdividef(1, warp_sum(sum));
#pragma unroll
    for (float& score : scores) score *= inverse;
  }

  // A group counts by its best score, or with a bias by the sum of its best two.
  DEVICE bool group_is_chosen(const float (&merits)[PER_LANE], bool biased) const {
    float best = LOWEST, second = LOWEST;
#pragma unroll
    for (float merit : merits) second = fmaxf(second, fminf(best, merit)), best = fmaxf(best, merit);
    for (int distance = 1; distance < rule.group_lanes; distance *= 2) {
      const float other = __shfl_xor_sync(ptx::ALL_LANES, best, distance);
      second = fmaxf(fmaxf(second, __shfl_xor_sync(ptx::ALL_LANES, second, distance)), fminf(best, other));
      best = fmaxf(best, other);
    }
    const u32 own = rank_of(biased ? best + second : best);
    int ahead = 0;
    for (int other = 0; other < rule.groups; ++other) {
      const u32 theirs = __shfl_sync(ptx::ALL_LANES, own, other * rule.group_lanes);
      ahead += theirs > own || (theirs == own && other < group);
    }
    return ahead < rule.top_groups;
  }

 public:
  DEVICE explicit Router(const Rule& rule) : rule(rule), group(ptx::lane() / rule.group_lanes) {
    const int size = rule.total / rule.groups, offset = ptx::lane() % rule.group_lanes * rule.per_lane;
    first = group * size + offset, count = group < rule.groups ? min(rule.per_lane, size - offset) : 0;
  }

  // This lane's values of a token. The loads need no branch, so they are in flight together.
  template <class Load> DEVICE void read(float (&values)[PER_LANE], Load load) const {
#pragma unroll
    for (int i = 0; i < PER_LANE; ++i) values[i] = load(min(first + i, rule.total - 1));
  }

  // Takes the logits, and turns them into scores. Lane i gets the i-th choice.
  DEVICE Choice route(float (&scores)[PER_LANE], const float* bias, int top_k) const {
    float merits[PER_LANE] = {};
    if (bias) read(merits, [&](int at) { return bias[at]; });
#pragma unroll
    for (int i = 0; i < PER_LANE; ++i) scores[i] = i < count ? scores[i] : LOWEST;
    if (!rule.sigmoid) apply_softmax(scores);
#pragma unroll
    for (int i = 0; i < PER_LANE; ++i) {
      if (rule.sigmoid) scores[i] = __fdividef(1, 1 + __expf(-scores[i]));
      merits[i] = i < count ? merits[i] + scores[i] : LOWEST;
    }
    const bool running = rule.top_groups == rule.groups || group_is_chosen(merits, bias);
    u32 ranks[PER_LANE];
#pragma unroll
    for (int i = 0; i < PER_LANE; ++i) ranks[i] = running && i < count ? rank_of(merits[i]) : 0;

    int id = 0;
    float weight = 0;
#pragma unroll 4
    for (int choice = 0; choice < top_k; ++choice) {
      u32 best = ranks[0];
      int at = 0;
      float score = scores[0];
#pragma unroll
      for (int i = 1; i < PER_LANE; ++i)
        if (ranks[i] > best) best = ranks[i], at = i, score = scores[i];
      const int winner = __ffs(__ballot_sync(ptx::ALL_LANES, best == __reduce_max_sync(ptx::ALL_LANES, best))) - 1;
#pragma unroll
      for (int i = 0; i < PER_LANE; ++i)
        if (ptx::lane() == winner && i == at) ranks[i] = 0;
      const int its_id = __shfl_sync(ptx::ALL_LANES, first + at, winner);
      const float its_score = __shfl_sync(ptx::ALL_LANES, score, winner);
      if (ptx::lane() == choice) id = its_id, weight = its_score;
    }
    if (rule.normalize) weight /= warp_sum(weight) + 1e-20f;
    return {id, weight * rule.scale};
  }
};
