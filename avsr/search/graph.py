"""The flat arrays that all search kernels read."""

from collections.abc import Sequence
from dataclasses import dataclass, fields, replace
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np
import torch
from torch import Tensor

from avsr.arcs import NO_WORD, Arcs

START = 0
NULL = -1  # the emission of a node that takes no frame


class Entries(NamedTuple):
    """A graph's arcs sorted by target, and otherwise in their order."""

    first: Tensor  # [nodes + 1]
    source: Tensor  # [arcs] counted from the graph's first node
    weight: Tensor
    word: Tensor


@dataclass(frozen=True)
class Graph:
    """One graph, or several end to end. An arc into an emitting node takes a frame, which that node scores.

    An arc into a null node takes none. A graph's nodes are in this order: START, which no arc enters; the emitting
    nodes; the null nodes, each after those that lead to it. Arcs are sorted by source, then by target.
    """

    first_node: Tensor  # [graphs + 1]
    nulls_from: Tensor  # [graphs] the first null node after START, counted from the graph's first node
    null_depth: Tensor  # [graphs] the most null nodes that a path can enter in a row
    emission: Tensor  # [nodes] the column of the scores that the node reads; 0 if it reads none
    begins: Tensor  # [nodes] bool: entering the node begins a word
    final: Tensor  # [nodes] log weight of ending here
    first_arc: Tensor  # [nodes + 1]
    target: Tensor  # [arcs] counted from the graph's first node
    weight: Tensor  # [arcs]
    word: Tensor  # [arcs] or NO_WORD; it may come anywhere in the word, or just before

    @classmethod
    def from_arrays(cls, emission: np.ndarray, begins: np.ndarray, final: np.ndarray, arcs: Arcs) -> Self:
        """The nodes may be in any order after START. Null nodes must form no cycle."""
        entering = np.bincount(arcs.target, minlength=len(emission))
        if entering[START]:
            raise ValueError("No arc may enter the start node.")
        level = _null_levels(emission == NULL, arcs)
        level[START] = -1
        # Neighbours with equal numbers of arcs keep a CPU's branches predictable and a GPU's lanes busy.
        nodes = np.lexsort((entering.clip(max=16), level))
        number = np.empty(len(nodes), np.int64)
        number[nodes] = np.arange(len(nodes))
        order = (number[arcs.source] * len(nodes) + number[arcs.target]).argsort(kind="stable")

        def integers(values: np.ndarray | list[int]) -> Tensor:
            return torch.as_tensor(values, dtype=torch.int32)

        return cls(
            first_node=integers([0, len(nodes)]),
            nulls_from=integers([int((level <= 0).sum())]),
            null_depth=integers([int(level.max(initial=0))]),
            emission=integers(emission[nodes].clip(min=0)),
            begins=torch.from_numpy(begins[nodes]),
            final=torch.as_tensor(final[nodes], dtype=torch.float32),
            first_arc=offsets(integers(np.bincount(arcs.source, minlength=len(nodes))[nodes])),
            target=integers(number[arcs.target[order]]),
            weight=torch.as_tensor(arcs.weight[order], dtype=torch.float32),
            word=integers(arcs.word[order]),
        )

    @classmethod
    def join(cls, graphs: Sequence[Self]) -> Self:
        def joined(name: str) -> Tensor:
            parts = [getattr(graph, name) for graph in graphs]
            return offsets(torch.cat([part.diff() for part in parts])) if name.startswith("first") else torch.cat(parts)

        return cls(**{name: joined(name) for name in graphs[0].arrays})

    @property
    def arrays(self) -> dict[str, Tensor]:
        return {field.name: getattr(self, field.name) for field in fields(self)}

    @property
    def count(self) -> int:
        return len(self.nulls_from)

    @cached_property
    def columns(self) -> int:
        """Of scores, that it needs."""
        return int(self.emission.max()) + 1

    @cached_property
    def entries(self) -> Entries:
        source, first = self._sources()
        target = first + self.target
        order = target.argsort(stable=True)
        first_entry = offsets(target.bincount(minlength=len(self.emission)).int())
        return Entries(first_entry, (source - first)[order], self.weight[order], self.word[order])

    def check(self, words: int) -> None:
        """Of a single graph from a file, since the kernels check no bounds."""
        nodes, arcs = len(self.final), len(self.target)
        sizes = [len(array) for array in (self.emission, self.begins, self.first_arc[1:], self.weight, self.word)]
        ranges = [(self.target, 1, nodes), (self.word, NO_WORD, words), (self.first_arc, 0, arcs + 1)]
        ranges += [(self.emission, 0, 2**31 - 1), (self.nulls_from, 1, nodes + 1), (self.first_arc.diff(), 0, arcs + 1)]
        if (
            sizes != [nodes] * 3 + [arcs] * 2
            or self.first_node.tolist() != [0, nodes]
            or not all(low <= array.min() and array.max() < high for array, low, high in ranges)
        ):
            raise ValueError("the graph's arrays do not fit each other")

    def to(self, device: torch.device) -> Self:
        moved = {name: array.to(device) for name, array in self.arrays.items()}
        return self if moved["weight"] is self.weight else replace(self, **moved)

    def with_transitions(self, stay: Tensor, leave: Tensor) -> Self:
        """Add log weights [columns] for staying in an emitting node and for leaving it, by the node's emission."""
        graph = torch.repeat_interleave(self.first_node.diff())
        place = torch.arange(len(graph), device=graph.device) - self.first_node[graph]
        emits = (place != START) & (place < self.nulls_from[graph])
        staying, leaving = (weights.to(self.weight)[self.emission] * emits for weights in (stay, leave))
        source, first = self._sources()
        added = torch.where(source == first + self.target, staying[source], leaving[source])
        return replace(self, weight=self.weight + added, final=self.final + leaving)

    def with_word_penalty(self, penalty: float) -> Self:
        """Take `penalty` from a path's score for each word that it begins."""
        if not penalty:
            return self
        return replace(self, weight=self.weight.sub(self._beginning_arcs.to(self.weight), alpha=penalty))

    @cached_property
    def _beginning_arcs(self) -> Tensor:
        source, first = self._sources()
        return self.begins[first + self.target] & (source != first + self.target)

    def _sources(self) -> tuple[Tensor, Tensor]:
        """[arcs] each one's source among all the nodes, and the first node of its graph."""
        source = torch.repeat_interleave(self.first_arc.diff())
        return source, self.first_node[:-1].repeat_interleave(self.first_arc[self.first_node].diff())


def offsets(sizes: Tensor) -> Tensor:
    """Where each of consecutive pieces begins, and where the last one ends."""
    return torch.nn.functional.pad(sizes.cumsum(0, dtype=sizes.dtype), (1, 0))


def _null_levels(null: np.ndarray, arcs: Arcs) -> np.ndarray:
    """[nodes] 0 for an emitting node, and for a null node one more than the highest that leads to it."""
    chained = null[arcs.source] & null[arcs.target] & (arcs.source != START)
    source, target, level = arcs.source[chained], arcs.target[chained], null.astype(np.int32)
    for _ in range(len(source) + 1):
        if (level[target] > level[source]).all():
            return level
        np.maximum.at(level, target, level[source] + 1)
    raise ValueError("The null nodes form a cycle.")
