"""Cuts the models' distinct workloads into about one share for each place that can measure."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field


@dataclass
class Share:
    """Some routines of one model. `weight` is its part of the whole budget."""

    model: int
    routines: list[int] = field(default_factory=list)
    weight: float = 0


def cut(models: Sequence[Mapping[int, float]], stations: int) -> list[Share]:
    """Each model maps its routines to their weights. The heaviest share comes first."""
    counts = [1] * len(models)
    while sum(counts) < stations:
        divisible = [i for i, model in enumerate(models) if counts[i] < len(model)]
        if not divisible:
            break
        counts[max(divisible, key=lambda i: sum(models[i].values()) / counts[i])] += 1
    shares = []
    for index, (model, count) in enumerate(zip(models, counts, strict=True)):
        parts = [Share(index) for _ in range(count)]
        for routine in sorted(model, key=model.__getitem__, reverse=True):
            lightest = min(parts, key=lambda part: part.weight)
            lightest.routines.append(routine)
            lightest.weight += model[routine]
        shares += parts
    return sorted(shares, key=lambda share: -share.weight)


def portions_of_time(shares: Sequence[Share], stations: int) -> list[float]:
    """How much of the time limit each share gets, so that all stations are done together."""
    queues: list[list[int]] = [[] for _ in range(stations)]

    def load(queue: list[int]) -> float:
        return sum(shares[i].weight for i in queue)

    for i in range(len(shares)):
        min(queues, key=load).append(i)
    portions = {i: shares[i].weight / load(queue) for queue in queues for i in queue}
    return [portions[i] for i in range(len(shares))]


def trial_counts(shares: Sequence[Share], trials: int) -> list[int]:
    """They add up to `trials`."""
    total, before, counts = sum(share.weight for share in shares), 0.0, []
    for share in shares:
        counts.append(
            round(trials * (before + share.weight) / total) - round(trials * before / total)
        )
        before += share.weight
    return counts
