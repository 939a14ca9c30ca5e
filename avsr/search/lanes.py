"""Steps of Viterbi on all lanes at once. Numba does not vectorise loops as short as these.

Its cache notices only changes to `exact_cpu.py`, so change that file along with this one.
"""

import math
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

BLOCK = 8  # columns that are turned at once
_FLOAT, _LANE, _INDEX = ir.FloatType(), ir.IntType(32), ir.IntType(64)


@intrinsic
def enter(
    _: Any, after: Any, node: Any, before: Any, source: Any, weight: Any, heard: Any, column: Any, lanes: Any
) -> Any:
    """`after[node] = max(before[source] + weight) + heard[column]`, of contiguous rows [len(lanes)]."""
    signature = types.void(after, types.uint64, before, source, weight, heard, types.uint64, lanes)
    vector = ir.VectorType(_FLOAT, len(lanes))

    def generate(context: Any, builder: ir.IRBuilder, _: Any, values: list[Any]) -> None:
        def array(place: int) -> Any:
            return context.make_array(signature.args[place])(context, builder, values[place])

        def row(place: int, index: ir.Value) -> ir.Value:
            return _at(builder, array(place).data, builder.mul(index, _INDEX(len(lanes))), vector)

        best = cgutils.alloca_once_value(builder, vector(-math.inf))
        with cgutils.for_range(builder, array(3).nitems) as arcs:
            start, cost = (builder.load(builder.gep(array(place).data, [arcs.index])) for place in (3, 4))
            costs = _shuffled(builder, [builder.insert_element(vector(None), cost, _LANE(0))], [0] * len(lanes))
            offered = builder.fadd(builder.load(row(2, builder.zext(start, _INDEX)), align=4), costs)
            builder.store(_greater(builder, offered, builder.load(best)), best)
        total = builder.fadd(builder.load(best), builder.load(row(5, values[6]), align=4))
        builder.store(_greater(builder, total, vector(-math.inf)), row(0, values[1]), align=4)

    return signature, generate


@intrinsic
def turn(_: Any, heard: Any, scores: Any, rows: Any, column: Any, lanes: Any) -> Any:
    """`heard[column : column + BLOCK] = scores[rows, column : column + BLOCK].T`, of contiguous arrays."""
    signature, count = types.void(heard, scores, rows, types.int64, lanes), len(lanes)

    def generate(context: Any, builder: ir.IRBuilder, _: Any, values: list[Any]) -> None:
        heard, scores, rows = (context.make_array(signature.args[n])(context, builder, values[n]) for n in range(3))
        width, pieces = builder.extract_value(scores.shape, 1), []
        for lane in range(count):
            first = builder.add(builder.mul(builder.load(builder.gep(rows.data, [_INDEX(lane)])), width), values[3])
            pieces.append(builder.load(_at(builder, scores.data, first, ir.VectorType(_FLOAT, BLOCK)), align=4))
        turned = _shuffled(builder, pieces, [lane * BLOCK + step for step in range(BLOCK) for lane in range(count)])
        builder.store(turned, _at(builder, heard.data, builder.mul(values[3], _INDEX(count)), turned.type), align=4)

    return signature, generate


def _greater(builder: ir.IRBuilder, offered: ir.Value, held: ir.Value) -> ir.Value:
    """Never a NaN that is offered, which would lead the way back astray."""
    return builder.select(builder.fcmp_ordered(">", offered, held), offered, held)


def _at(builder: ir.IRBuilder, data: ir.Value, index: ir.Value, vector: ir.VectorType) -> ir.Value:
    return builder.bitcast(builder.gep(data, [index]), vector.as_pointer())


def _shuffled(builder: ir.IRBuilder, vectors: list[ir.Value], places: list[int]) -> ir.Value:
    """Elements of the `vectors` end to end, of which there is a power of two."""
    if len(vectors) > 2:
        halves = vectors[: len(vectors) // 2], vectors[len(vectors) // 2 :]
        vectors = [_shuffled(builder, half, list(range(len(half) * half[0].type.count))) for half in halves]
    return builder.shuffle_vector(vectors[0], vectors[-1], ir.VectorType(_LANE, len(places))(places))
