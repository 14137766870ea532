"""Git's merge driver for the files that two clones both write: `python -m quorum.merging BASE OURS THEIRS PATH`.

The result replaces OURS. On a failure nothing is written, and git falls back on merging by line.
"""

import re
import sys
from pathlib import Path

from quorum.errors import QuorumError
from quorum.memory.clone_merge import join, with_reverts
from quorum.memory.document import Document
from quorum.store import encoding, files, frontmatter
from quorum.store.git.repository import Blob, merge_lines

_SUCCESSOR = re.compile(r"(?m)^replaced_by: *['\"]?([^\s'\"]+)")


def merged(name: str, base: str, ours: str, theirs: str, blobs: tuple[str, str] | None = None) -> str:
    """`blobs` are git's ids of `base` and `theirs`."""
    if name.endswith("/grants.yaml"):
        from quorum.tools import grants

        return grants.joined(Path(name), base, ours, theirs)
    if name.startswith("agents/"):
        in_archive = name.split("/")[2] == "archive"
        versions = Document(base), Document(ours), Document(theirs)
        joined = join(*versions, archive=in_archive)
        return with_reverts(joined, *versions, blobs).text if blobs and not in_archive else joined.text
    return _decision(name, base, ours, theirs)


def _decision(name: str, base: str, ours: str, theirs: str) -> str:
    """Merge a decision's record, or its minutes, by line.

    If each clone replaced the decision, both new ones stand, and `replaced_by` names the same one in either clone.
    """
    mine = _SUCCESSOR.search(ours)
    other = _SUCCESSOR.search(theirs)
    if mine and other and not _SUCCESSOR.search(base):
        first, last = sorted([mine[1], other[1]])
        ours = ours.replace(first, last)
        theirs = theirs.replace(first, last)
    text, clean = merge_lines(ours, base, theirs, keep_both=False)
    if not clean:
        raise QuorumError(f"{name}: both sides changed the same lines.")
    return text


def main(base: str, ours: str, theirs: str, name: str) -> None:
    path = Path(name)
    stored = [files.read(Path(file)) or b"" for file in (base, ours, theirs)]
    texts = [encoding.decode(data, path) for data in stored]
    for text in texts:
        frontmatter.refuse_conflicts(text, path)
    blobs = Blob.of(stored[0]).sha, Blob.of(stored[2]).sha
    text = merged(name, texts[0], texts[1], texts[2], blobs)
    files.write(Path(ours), encoding.encode(text, stored[1], path))


if __name__ == "__main__":
    try:
        main(*sys.argv[1:])
    except QuorumError as error:
        sys.exit(str(error))
