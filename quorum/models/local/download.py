"""Getting weights from Hugging Face into the cache. Blocks for minutes, so only the worker calls it."""

import math
import os
import re
import shutil
import time
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import AbstractContextManager, suppress
from pathlib import Path

import huggingface_hub as hub
from filelock import FileLock, Timeout
from huggingface_hub.errors import HfHubHTTPError

from quorum.models.contract import LastingFault
from quorum.models.local.convert import DESCRIPTIONS, WEIGHTS, Unconvertible, check_convertible, convert
from quorum.models.local.weights import DEFAULT_MODEL, NAMES, HubModel, check_gguf
from quorum.text import one_line

Progress = Callable[[str], None]

_PROGRESS_SECONDS = 4
_CONVERTED_SHARE = 0.55  # the most that a converted file takes of its 16-bit source
_SPARE_BYTES = 100_000_000
_DOWNLOAD_MBIT = 100  # a second; the speed that the expected time assumes
_CONVERTED_BYTES_A_SECOND = 120_000_000
_FIRST_RUN = "The model has to be downloaded. After that, a first goal takes about 3 minutes on two idle cores"
_PREFERRED = ("q4_k_m", "q4_0", "q8_0")
_NOT_A_WHOLE_MODEL = re.compile(r"mmproj|-\d{5}-of-\d{5}")


def fetch(model: HubModel, progress: Progress) -> Path:
    """The model's GGUF file, downloaded unless it is cached."""
    if model.path.is_file():
        return model.path
    try:
        model.path.parent.mkdir(parents=True, exist_ok=True)
        with _lock(model, progress):
            if not model.path.is_file():
                _install(model, progress)
    except LastingFault:
        raise
    except Exception as error:  # the hub passes on whatever its HTTP and Xet clients raise
        raise LastingFault(_explain(model, error)) from error
    return model.path


def _lock(model: HubModel, progress: Progress) -> AbstractContextManager[object]:
    lock = FileLock(model.path.with_suffix(".lock"))
    try:
        return lock.acquire(blocking=False)
    except Timeout:
        progress(f"Waiting for another process that is downloading {model.repo}")
        return lock.acquire()


def _install(model: HubModel, progress: Progress) -> None:
    # After an interruption, the files that arrived whole are used again and the rest dropped.
    scratch = model.path.with_suffix(".partial")
    scratch.mkdir(exist_ok=True)
    for leftover in scratch.rglob("*.incomplete"):
        leftover.unlink()
    if model.repo == DEFAULT_MODEL:
        progress(_FIRST_RUN)
    try:
        whole = _obtain(model, scratch, progress)
        check_gguf(whole)
    except LastingFault:
        shutil.rmtree(scratch)
        raise
    with whole.open("rb+") as file:
        os.fsync(file.fileno())
    whole.replace(model.path)
    shutil.rmtree(scratch)
    progress(f"Saved the model as {model.path} ({_size(model.path.stat().st_size)})")


def _obtain(model: HubModel, scratch: Path, progress: Progress) -> Path:
    if model.file:
        return _download(model.repo, model.file, scratch, progress)
    files = _files(model.repo)
    if file := choose_gguf(files):
        return _download(model.repo, file, scratch, progress)
    # Publishers keep GGUF files in a sister repository, which may be absent or blocked.
    gguf_repo = f"{model.repo}-GGUF"
    with suppress(HfHubHTTPError):
        if file := choose_gguf(_files(gguf_repo)):
            return _download(gguf_repo, file, scratch, progress)
    try:
        return _convert(model.repo, files, scratch, progress)
    except Unconvertible as reason:
        raise LastingFault(
            f"Found no GGUF file for {model.repo}, and cannot convert it: {reason}. Set the model to {NAMES}."
        ) from reason


def choose_gguf(files: Iterable[str]) -> str | None:
    """The file that suits a CPU best, out of a repository's quantisations."""

    def rank(file: str) -> tuple[int, int, str]:
        matches = (n for n, quantisation in enumerate(_PREFERRED) if quantisation in file.lower())
        preference = next(matches, len(_PREFERRED))
        return preference, len(file), file

    models = (file for file in files if file.endswith(".gguf") and not _NOT_A_WHOLE_MODEL.search(file))
    return min(models, key=rank, default=None)


def _files(repo: str) -> list[str]:
    return [file.rfilename for file in hub.model_info(repo, timeout=30).siblings or ()]


def _convert(repo: str, files: list[str], scratch: Path, progress: Progress) -> Path:
    if missing := [name for name in (WEIGHTS, *DESCRIPTIONS) if name not in files]:
        raise Unconvertible(f"it has no {missing[0]}")
    for name in DESCRIPTIONS:
        hub.hf_hub_download(repo, name, local_dir=scratch)
    check_convertible(scratch)
    _download(repo, WEIGHTS, scratch, progress, to_convert=True)
    progress("Converting the model for llama.cpp")
    last_report = time.monotonic()

    def advance(share: float) -> None:
        nonlocal last_report
        if time.monotonic() - last_report >= _PROGRESS_SECONDS:
            last_report = time.monotonic()
            progress(f"Converted {share:.0%}")

    convert(scratch, scratch / "converted", advance)
    return scratch / "converted"


def _download(repo: str, file: str, scratch: Path, progress: Progress, *, to_convert: bool = False) -> Path:
    size = hub.get_hf_file_metadata(hub.hf_hub_url(repo, file)).size or 0
    to_download = 0 if (scratch / file).exists() else size
    converted = int(size * _CONVERTED_SHARE) if to_convert else 0
    _check_room(scratch, converted + to_download)
    expected = expected_time(size, to_convert=to_convert)
    progress(f"Downloading {repo}/{file} ({_size(size)}) from Hugging Face; this happens once. {expected}")
    with ThreadPoolExecutor(1) as pool:
        job = pool.submit(lambda: hub.hf_hub_download(repo, file, local_dir=scratch))
        while not wait([job], _PROGRESS_SECONDS).done:
            with suppress(FileNotFoundError):  # renamed just as it was being measured
                if arrived := sum(part.stat().st_size for part in scratch.rglob("*.incomplete")):
                    progress(f"Downloaded {_size(arrived)} of {_size(size)}")
    return Path(job.result())


def expected_time(size: int, *, to_convert: bool) -> str:
    """How long a file of `size` bytes should take. The connection's speed is not known yet, so one is named."""
    download = _duration(size * 8 / (_DOWNLOAD_MBIT * 1e6))
    conversion = f", and {_duration(size / _CONVERTED_BYTES_A_SECOND)} to convert it" if to_convert else ""
    return f"Expect {download} at {_DOWNLOAD_MBIT} Mbit/s{conversion}"


def _duration(seconds: float) -> str:
    if seconds <= 60:
        return "under a minute"
    return f"about {math.ceil(seconds / 60)} minutes"


def _check_room(scratch: Path, size: int) -> None:
    free = shutil.disk_usage(scratch).free
    needed = size + _SPARE_BYTES
    if free < needed:
        raise LastingFault(
            f"The model needs {_size(needed)} in {scratch.parent}, and {_size(free)} is free. "
            "Make room, or point XDG_CACHE_HOME at a larger disk."
        )


def _explain(model: HubModel, error: Exception) -> str:
    name = f"{model.repo}/{model.file}" if model.file else model.repo
    if isinstance(error, HfHubHTTPError) and error.response.status_code in (401, 403, 404):
        return (
            f"Hugging Face refused {name} (HTTP {error.response.status_code}). Check the name, "
            "set HF_TOKEN if the model is gated, or set the model to the path of a GGUF file."
        )
    if isinstance(error, OSError) and error.strerror and not isinstance(error, ConnectionError):
        return (
            f"Cannot store {name} in {model.path.parent}: {error.strerror}. "
            "Fix that, or point XDG_CACHE_HOME at another folder."
        )
    cause = one_line(str(error) or type(error).__name__, 200).rstrip(".")
    return (
        f"Could not download {name}: {cause}. "
        "Check the connection to huggingface.co and try again, or set the model to the path of a GGUF file."
    )


def _size(count: int) -> str:
    return f"{count / 1e9:.1f} GB" if count >= 1e9 else f"{count / 1e6:.0f} MB"
