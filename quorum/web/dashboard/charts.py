"""The geometry of the charts. Places are percentages, so a chart stretches to any width and its text does not."""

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
    return round(min(max(value / whole, 0), 1) * 100, 2) if whole else 0


def down(value: float, top: float) -> float:
    return round(100 - share(value, top), 2)


def over_time(points: Sequence[dict[str, Any]]) -> list[dict[str, Any]]:
    """Each point with its `x`. Points that all share one moment are spread out in order."""
    times = [datetime.fromisoformat(point["at"]).timestamp() for point in points]
    places: Sequence[float] = times if len(set(times)) > 1 else range(len(points))
    first, last = min(places, default=0), max(places, default=0)
    return [point | {"x": share(place - first, last - first)} for point, place in zip(points, places, strict=True)]
