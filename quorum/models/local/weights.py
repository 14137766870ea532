"""What a model's name means, and where its weights are kept. Nothing here uses the network."""

import os
import re
from dataclasses import dataclass
from pathlib import Path

from quorum.extras import is_installed
from quorum.models.contract import LastingFault
from quorum.text import digest

DEFAULT_MODEL = "HuggingFaceTB/SmolLM2-1.7B-Instruct"
NAMES = "the path of a GGUF file, or a Hugging Face name: owner/repo or owner/repo/file.gguf"

_PART = r"\w[\w.-]*"
_HUB_NAME = re.compile(rf"({_PART}/{_PART})(?:/((?:{_PART}/)*{_PART}\.gguf))?", re.ASCII)


@dataclass(frozen=True)
class HubModel:
    """A model on Hugging Face: a repository, and optionally one GGUF file in it."""

    repo: str
    file: str | None = None

    @property
    def path(self) -> Path:
        """The model's GGUF file in the cache. The file appears only once it is complete."""
        stem = Path(self.file).stem if self.file else self.repo.partition("/")[2]
        whole_name = f"{self.repo}/{self.file}" if self.file else self.repo
        return cache_folder() / f"{stem[:100]}-{digest(whole_name, 8)}.gguf"


def installed() -> bool:
    """Whether the `local` extra is there, without importing it."""
    return all(map(is_installed, ("xllamacpp", "pydantic_ai", "openai", "gguf", "numpy", "huggingface_hub")))


def cached(name: str | None = None) -> Path | None:
    """The GGUF file for `name`, if it is on this disk already."""
    try:
        source = locate(name or DEFAULT_MODEL)
    except LastingFault:
        return None
    path = source if isinstance(source, Path) else source.path
    return path if os.path.isfile(path) else None


def cache_folder() -> Path:
    return Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache", "quorum", "models").absolute()


def locate(name: str) -> Path | HubModel:
    """A file on disk wins over a hub name that is spelt the same."""
    path = os.path.expanduser(name)
    if os.path.isfile(path):
        return Path(path).absolute()
    match = _HUB_NAME.fullmatch(name)
    if match and not match[1].lower().endswith(".gguf"):
        return HubModel(match[1], match[2])
    raise LastingFault(f"There is no model file at {name[:200]!r}. Set the model to {NAMES}.")


def check_gguf(path: Path) -> None:
    try:
        with path.open("rb") as file:
            magic = file.read(4)
    except OSError as error:
        raise LastingFault(f"Cannot read {path}: {error.strerror}. Check its permissions.") from error
    if magic != b"GGUF":
        raise LastingFault(f"{path} is not a GGUF file. Replace it, or set the model to {NAMES}.")
