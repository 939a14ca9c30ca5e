"""Transducers between arrays and OpenFst. Its flat files carry millions of arcs faster than its Python calls."""

import struct
import tempfile
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from pathlib import Path
from typing import NamedTuple, Self

import kaldifst
import numpy as np

EPSILON = 0
_HEADER = struct.Struct("<ii5si8siiQqqq")
_CONST_FST = (2125659606, 5, b"const", 8, b"standard", 2, 0, 1)  # magic, type, arc type, version, flags, properties
_STATE = np.dtype([("final", "<f4"), ("first", "<u4"), ("arcs", "<u4"), ("epsilons", "<u4", 2)])
_ARC = np.dtype([("input", "<i4"), ("output", "<i4"), ("cost", "<f4"), ("target", "<i4")])


class Transducer(NamedTuple):
    """Each array but `final` has an entry for each arc. Weights are logarithms, where OpenFst has costs."""

    source: np.ndarray
    target: np.ndarray
    input: np.ndarray
    output: np.ndarray
    weight: np.ndarray
    final: np.ndarray  # [states]
    start: int = 0

    @classmethod
    def of(cls, arcs: list[tuple[int, int, int, int, float]]) -> Self:
        """It starts and ends in state 0."""
        *labels, weight = np.array(arcs).T
        source, target, input_label, output_label = np.array(labels, np.int32)
        final = np.where(np.arange(max(source.max(), target.max()) + 1) == 0, 0, -np.inf)
        return cls(source, target, input_label, output_label, weight, final)

    @classmethod
    def from_openfst(cls, fst: kaldifst.StdFst) -> Self:
        with _scratch() as file:
            if not kaldifst.StdConstFst(fst).write(str(file)):
                raise OSError(f"A graph cannot be written to {file}")
            content = file.read_bytes()
        start, state_count, arc_count = _HEADER.unpack_from(content)[-3:]
        states = np.frombuffer(content, _STATE, state_count, _HEADER.size)
        arcs = np.frombuffer(content, _ARC, arc_count, _HEADER.size + states.nbytes)
        source = np.arange(state_count, dtype=np.int32).repeat(states["arcs"])
        return cls(source, arcs["target"], arcs["input"], arcs["output"], -arcs["cost"], -states["final"], start)

    def to_openfst(self, sorted_by: str) -> kaldifst.StdVectorFst:
        """sorted_by: "ilabel" or "olabel"."""
        states, arcs = np.zeros(len(self.final), _STATE), np.empty(len(self.source), _ARC)
        states["final"], states["arcs"] = -self.final, np.bincount(self.source, minlength=len(states))
        states["first"] = states["arcs"].cumsum() - states["arcs"]
        arcs["input"], arcs["output"], arcs["cost"], arcs["target"] = self.input, self.output, -self.weight, self.target
        header = _HEADER.pack(*_CONST_FST, self.start, len(states), len(arcs))
        with _scratch() as file:
            file.write_bytes(header + states.tobytes() + arcs[self.source.argsort(kind="stable")].tobytes())
            fst = kaldifst.StdVectorFst(kaldifst.StdFst.read(str(file)))
        kaldifst.arcsort(fst, sorted_by)
        return fst


@contextmanager
def _scratch() -> Iterator[Path]:
    file = Path(_scratch_folder().name, uuid.uuid4().hex)
    try:
        yield file
    finally:
        file.unlink(missing_ok=True)


@cache
def _scratch_folder() -> tempfile.TemporaryDirectory[str]:
    """One for the process, since removing a folder can take longer than compiling a sentence."""
    return tempfile.TemporaryDirectory()
