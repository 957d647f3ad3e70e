"""The ways in which tokens fall on experts while a layer is timed, so that no config wins by fitting one of them."""

import torch

from tilebook.kernels.sizes import ceil_div

ROUTINGS = ("hot", "even", "uneven", "spread")
_HOT = 4  # times an expert's expected rows


def draw_routing(
    routing: str, tokens: int, top_k: int, total: int, generator: torch.Generator
) -> tuple[torch.Tensor, torch.Tensor]:
    """int32 ids among `total` experts and their fp32 weights, on the generator's device. The hot expert is 0."""

    def empty(*shape: int) -> torch.Tensor:
        return torch.empty(shape, device=generator.device)

    if routing == "spread":  # an exponential race, which each expert wins in proportion to its popularity
        popularity = empty(total).uniform_(0.5, 1.5, generator=generator)
        scores = popularity / empty(tokens, total).exponential_(generator=generator)
    else:
        scores = empty(tokens, total).normal_(generator=generator)
    if routing == "uneven":
        scores += empty(total).normal_(std=0.5, generator=generator)
    if routing == "hot":
        scores[:, 0] = -torch.inf
        scores[:: max(total // (_HOT * top_k), 1), 0] = torch.inf
    ids = scores.topk(min(top_k, total)).indices.repeat(1, ceil_div(top_k, total))[:, :top_k]
    weights = empty(tokens, top_k).uniform_(0.5, 1.5, generator=generator) / top_k
    return ids.int().contiguous(), weights
