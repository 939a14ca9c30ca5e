"""One step of Viterbi on all lanes at once. Numba does not vectorise a loop as short as that."""

from typing import Any

from llvmlite import ir
from numba import types
from numba.extending import intrinsic


@intrinsic
def offer(
    _: Any, after: Any, node: Any, before: Any, source: Any, weight: Any, heard: Any, column: Any, lanes: Any
) -> Any:
    """`after[node] = max(after[node], before[source] + weight + heard[column])`, of contiguous rows [len(lanes)]."""
    signature = types.void(after, types.uint64, before, types.uint64, types.float32, heard, types.uint64, lanes)
    vector = ir.VectorType(ir.FloatType(), len(lanes))

    def generate(context: Any, builder: ir.IRBuilder, _: Any, values: list[Any]) -> None:
        def row(place: int) -> ir.Value:
            """Of the array that is this argument, at the next one."""
            data = context.make_array(signature.args[place])(context, builder, values[place]).data
            first = builder.gep(data, [builder.mul(values[place + 1], ir.IntType(64)(len(lanes)))])
            return builder.bitcast(first, vector.as_pointer())

        held, known, score = (builder.load(row(place), align=4) for place in (0, 2, 5))
        weights = vector(None)
        for lane in range(len(lanes)):
            weights = builder.insert_element(weights, values[4], ir.IntType(32)(lane))
        offered = builder.fadd(builder.fadd(known, weights), score)
        builder.store(builder.select(builder.fcmp_ordered(">", offered, held), offered, held), row(0), align=4)

    return signature, generate
