"""The top of a tree, for showing a model that is too large to show whole."""

from collections import deque
from collections.abc import Sequence

from gpcore.engine.forest import Node, is_operator, reduce_tree


def operand_places(nodes: Sequence[Node]) -> list[list[int]]:
    """For each node, where its operands' roots are."""
    places: list[list[int]] = []

    def visit(_: Node, operands: Sequence[int] = ()) -> int:
        places.append(list(operands))
        return len(places) - 1

    reduce_tree(nodes, visit, visit)
    return places


def outline(nodes: Sequence[Node], limit: int, ellipsis: int) -> list[Node]:
    """At most `limit` nodes from the root down, with the leaf `ellipsis` for what is cut off."""
    operands = operand_places(nodes)
    kept: dict[int, Node] = {}
    waiting = deque([len(nodes) - 1])
    while waiting:
        at = waiting.popleft()
        room = len(kept) + len(waiting) + len(operands[at]) < limit
        kept[at] = nodes[at] if room or not is_operator(nodes[at]) else ellipsis
        waiting += operands[at] if room else []
    return [kept[at] for at in sorted(kept)]
