"""What each of `doctor`'s checks yields."""

from collections.abc import Iterator
from typing import Literal

Level = Literal["ok", "warning", "problem"]
Finding = tuple[Level, str]
Findings = Iterator[Finding]
