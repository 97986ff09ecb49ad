"""Lays out the graph from left to right. A node's sweep points and trials share one box."""

from collections import Counter
from dataclasses import dataclass, field

from csj_ray.config.validation import Values
from csj_ray.records.finding import declared_name

LETTER, PADDING, GAP, ROW = 7.3, 24, 56, 34  # in pixels; the letters are monospaced


@dataclass(eq=False)
class Box:
    name: str
    first: str  # of the nodes that it stands for
    statuses: Counter[str] = field(default_factory=Counter)
    parents: dict[Box, None] = field(default_factory=dict)
    path: tuple[int, ...] = ()  # from a root, through each box's deepest parent
    x: int = 0
    y: int = 0
    width: int = 0

    @property
    def label(self) -> str:
        return self.name + (f" ({total})" if (total := self.statuses.total()) > 1 else "")

    @property
    def status(self) -> str:
        """The one that most needs attention."""
        order = ("failed", "running", "waiting", "done", "skipped")
        return next(status for status in order if self.statuses[status])


def lay_out(nodes: dict[str, Values]) -> list[Box]:
    """`nodes` are those of run.json, where parents come before their children."""
    boxes: dict[str, Box] = {}
    for name, node in nodes.items():
        box = boxes.setdefault(declared_name(name), Box(declared_name(name), name))
        box.statuses[node["status"]] += 1
        box.parents |= {boxes[declared_name(p)]: None for p in node["parents"] if p in nodes}
    for index, box in enumerate(boxes.values()):
        box.path = (*max((parent.path for parent in box.parents), key=len, default=()), index)

    widths = Counter[int]()
    for box in boxes.values():
        widths[len(box.path)] = max(widths[len(box.path)], round(LETTER * len(box.label)) + PADDING)
    y, before = -ROW, None
    for box in sorted(boxes.values(), key=lambda box: box.path):
        depth = len(box.path)
        y += 0 if box.path[:-1] == before else ROW  # a first child stands beside its parent
        box.x, box.y = sum(widths[column] + GAP for column in range(1, depth)), y
        box.width, before = widths[depth], box.path
    return list(boxes.values())
