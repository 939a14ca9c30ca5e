"""The flat arrays that both search kernels read."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import torch
from torch import Tensor

START = 0
NO_WORD = -1
Arc = tuple[int, int, float, int]  # source node, target node, log weight, word


@dataclass(frozen=True)
class Graph:
    """One graph, or several end to end. Every arc takes one frame, and scores it by its target node's emission.

    Paths begin at a graph's first node, which no arc enters. Arcs are sorted by target.
    """

    first_node: Tensor  # [graphs + 1]
    emission: Tensor  # [nodes] the column of the scores that the node reads
    final: Tensor  # [nodes] log weight of ending here
    first_arc: Tensor  # [nodes + 1]
    source: Tensor  # [arcs] counted from the graph's first node
    weight: Tensor  # [arcs]
    word: Tensor  # [arcs] or NO_WORD

    @classmethod
    def from_arcs(cls, emissions: Sequence[int], arcs: Sequence[Arc], finals: Mapping[int, float]) -> Self:
        """Node START's emission is never read, but must be a valid column."""
        source, target, weight, word = np.array(arcs, np.float64).reshape(-1, 4).T
        degree = np.bincount(target.astype(int), minlength=len(emissions))
        if degree[START]:
            raise ValueError("No arc may enter the start node.")
        final = np.full(len(emissions), -np.inf)
        final[list(finals)] = list(finals.values())

        # Neighbours with equal numbers of arcs keep a CPU's branches predictable and a GPU's lanes busy.
        nodes = degree.argsort(kind="stable")
        renumbered = nodes.argsort()
        order = renumbered[target.astype(int)].argsort(kind="stable")
        return cls(
            first_node=torch.tensor([0, len(nodes)], dtype=torch.int32),
            emission=torch.tensor(np.array(emissions)[nodes], dtype=torch.int32),
            final=torch.tensor(final[nodes], dtype=torch.float32),
            first_arc=torch.tensor(np.append(0, degree[nodes].cumsum()), dtype=torch.int32),
            source=torch.tensor(renumbered[source[order].astype(int)], dtype=torch.int32),
            weight=torch.tensor(weight[order], dtype=torch.float32),
            word=torch.tensor(word[order], dtype=torch.int32),
        )

    @classmethod
    def join(cls, graphs: Sequence[Self]) -> Self:
        def joined(name: str) -> Tensor:
            parts = [getattr(graph, name) for graph in graphs]
            return offsets(torch.cat([part.diff() for part in parts])) if name.startswith("first") else torch.cat(parts)

        return cls(**{name: joined(name) for name in vars(graphs[0])})

    def to(self, device: torch.device) -> Self:
        return replace(self, **{name: array.to(device) for name, array in vars(self).items()})

    def with_transitions(self, stay: Tensor, leave: Tensor) -> Self:
        """Add log weights [columns] for staying in a node and for leaving it, by the node's emission."""
        target = torch.repeat_interleave(self.first_arc.diff())
        source = self.source + self.first_node[torch.repeat_interleave(self.first_node.diff())][target]
        column = self.emission[source]
        added = torch.where((source == target) & (self.word == NO_WORD), stay[column], leave[column])
        weight = self.weight + added * (self.source != START)
        return replace(self, weight=weight, final=self.final + leave[self.emission])


def offsets(sizes: Tensor) -> Tensor:
    """Where each of consecutive pieces begins, and where the last one ends."""
    return torch.nn.functional.pad(sizes.cumsum(0, dtype=sizes.dtype), (1, 0))
