"""The child process: fetches the weights, then serves them until its parent goes.

Its input is one line of JSON settings, and then stays open: the pipe closes however the parent dies.
Its output is lines of JSON, `[kind, text]`: any "progress", then one "ready" or "failed".
"""

import json
import os
import sys
import threading
from collections.abc import Callable
from pathlib import Path
from typing import Any

from quorum.models.contract import LastingFault
from quorum.models.local.weights import HubModel, check_gguf, locate

_PROMPT_CACHE_MIB = 3072  # 16,000 tokens of the default model
_BATCH_TOKENS = 128  # the server notices a cancelled request only between batches
_FLASH_ATTENTION_OFF = 0  # on a processor, it slows generation


def main() -> None:
    channel = os.fdopen(os.dup(1), "w", buffering=1)
    os.dup2(2, 1)  # whatever llama.cpp prints must not pass for a report

    def report(kind: str, text: str) -> None:
        channel.write(json.dumps([kind, text]) + "\n")

    settings = json.loads(sys.stdin.readline())
    watcher = threading.Thread(target=_exit_with_parent, daemon=True)
    watcher.start()
    try:
        path = _weights(settings["name"], lambda line: report("progress", line))
    except LastingFault as fault:
        report("failed", str(fault))
        os._exit(1)
    report("progress", f"Loading {settings['name']}")
    server = _serve(path, settings["context"], settings["key"])
    report("ready", server.listening_address)
    watcher.join()


def _exit_with_parent() -> None:
    while os.read(0, 1):
        pass
    os._exit(0)


def _weights(name: str, progress: Callable[[str], None]) -> Path:
    source = locate(name)
    path = source if isinstance(source, Path) else source.path
    if isinstance(source, HubModel) and not path.is_file():
        from quorum.models.local.download import fetch

        fetch(source, progress)
    check_gguf(path)
    return path


def _serve(path: Path, context: int, key: str) -> Any:
    import xllamacpp  # type: ignore[import-untyped]

    params = xllamacpp.CommonParams()
    params.model.path = str(path)
    params.hostnames = ["127.0.0.1"]
    params.port = 0
    params.api_keys = [key]
    params.cors_origins = ""
    params.cors_origins_explicit = True
    params.cors_credentials = False
    params.ui = False
    params.endpoint_slots = False
    params.verbosity = 1  # errors only
    params.n_ctx = context
    params.n_parallel = 1
    threads = _cores()
    params.cpuparams.n_threads = threads
    params.cpuparams_batch.n_threads = threads
    params.n_batch = _BATCH_TOKENS
    params.n_ubatch = _BATCH_TOKENS
    params.flash_attn_type = _FLASH_ATTENTION_OFF
    # With no slot ever judged "similar enough", each request first sets the last prompt aside in
    # memory and takes up the best stored one, so agents who alternate all keep their prefixes.
    params.slot_prompt_similarity = 0.0
    params.cache_ram_mib = min(_PROMPT_CACHE_MIB, _memory_mib() // 5)
    return xllamacpp.Server(params)


def _cores() -> int:
    """More threads than a container's CPU quota make llama.cpp many times slower."""
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    try:
        quota, period = Path("/sys/fs/cgroup/cpu.max").read_text().split()
        return max(1, min(cores, int(quota) // int(period)))
    except (OSError, ValueError):
        return cores


def _memory_mib() -> int:
    return os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE") // 2**20


if __name__ == "__main__":
    main()
