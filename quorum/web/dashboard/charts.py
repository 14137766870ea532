"""The geometry of the charts. Positions are percentages, so a chart stretches to any width and its text does not."""

import math
from collections.abc import Sequence
from datetime import datetime
from typing import Any


def ticks(highest: float) -> list[float]:
    """Round values for an axis, from 0 up to one that is at least `highest`."""
    rough = (highest or 1) / 4
    unit = 10.0 ** math.floor(math.log10(rough))
    step = next(unit * factor for factor in (1, 2, 5, 10) if unit * factor >= rough)
    return [round(step * n, 9) for n in range(math.ceil((highest or 1) / step) + 1)]


def share(value: float, whole: float) -> float:
    """`value` as a percentage of `whole`, kept between 0 and 100."""
    if not whole:
        return 0
    fraction = min(max(value / whole, 0), 1)
    return round(fraction * 100, 2)


def down(value: float, top: float) -> float:
    """The y position of `value`, measured down from the top of an axis that ends at `top`."""
    return round(100 - share(value, top), 2)


def over_time(points: Sequence[dict[str, Any]]) -> list[dict[str, Any]]:
    """Each point with its `x`. Points that all share one moment are spread out in order."""
    times = [datetime.fromisoformat(point["at"]).timestamp() for point in points]
    positions: Sequence[float] = times if len(set(times)) > 1 else range(len(points))
    first = min(positions, default=0)
    span = max(positions, default=0) - first
    return [point | {"x": share(position - first, span)} for point, position in zip(points, positions, strict=True)]
