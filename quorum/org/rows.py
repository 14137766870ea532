"""What the handles return when they list: plain dictionaries, each with an `id`."""

from typing import Any

from quorum.json_types import Json
from quorum.store.records import Folder

Rows = list[Json]


def damaged_rows(folder: Folder[Any]) -> Rows:
    """A file that cannot be read is listed with its problem, never left out."""
    return [
        {"id": id, "status": "damaged", "title": "", "reason": str(error)} for id, error in folder.damaged().items()
    ]
