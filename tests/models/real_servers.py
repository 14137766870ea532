"""Fixtures that run real model servers on loopback with the small test model: llama.cpp's, and Ollama."""

import asyncio
import os
import shutil
import signal
import socket
import subprocess
import sys
import time
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

import httpx2
import pytest

from quorum.models.local import LocalModel, cached

MODEL = "HuggingFaceTB/SmolLM2-360M-Instruct"
THREADS = 1  # several threads wait for each other, and beside any busy process are slower than one
_INSTALLED_OLLAMA = Path(__file__).parents[2] / ".venv/ollama/bin"  # where `make test-models` puts it
# The template of llama_server.py, in Go's syntax. Ollama refuses tools for a model whose template has none.
_OLLAMA_TEMPLATE = """\
{{- if .Tools }}<|im_start|>system
Tools:{{ range .Tools }} {{ .Function.Name }}{{ end }}<|im_end|>
{{ end }}
{{- $last := "" }}
{{- range .Messages }}{{ $last = .Role }}<|im_start|>{{ .Role }}
{{ .Content }}
{{- if .ToolCalls }}{{ range .ToolCalls }}{"name": "{{ .Function.Name }}", "arguments": {{ .Function.Arguments }}}
{{- end }}{{ end }}<|im_end|>
{{ end }}
{{- if .Tools }}{{ range 3 }}<|im_start|>assistant
{{ if eq $last "tool" }}Done.
{{- else }}{"name": "{{ (index $.Tools 0).Function.Name }}", "arguments": {}}{{ end }}<|im_end|>
<|im_start|>user
Again.<|im_end|>
{{ end }}{{ end }}<|im_start|>assistant
"""


@dataclass(frozen=True)
class RealServer:
    url: str  # without /v1
    model: str = "small"
    key: str = "dummy-key-for-tests"
    context: int = 4096


@pytest.fixture(scope="module")
def weights():
    async def download():
        model = LocalModel(MODEL)
        try:
            await model.prepare()
        finally:
            await model.close()

    if not cached(MODEL):
        asyncio.run(download())
    return cached(MODEL)


@pytest.fixture(scope="module")
def llama_cpp(weights, tmp_path_factory):
    """It serves OpenAI's API under /v1, and Anthropic's at /v1/messages."""
    folder = tmp_path_factory.mktemp("llama_cpp")
    port = _free_port()
    server = RealServer(f"http://127.0.0.1:{port}")
    script = Path(__file__).with_name("llama_server.py")
    command = [sys.executable, "-P", script, weights, port, server.key, server.context, THREADS]
    with _running(command, _clean_environment(folder), f"{server.url}/health"):
        yield server


@pytest.fixture(scope="module")
def ollama(weights, tmp_path_factory):
    """The model is made from the weights on disk, so nothing is pulled."""
    program = _find_ollama()
    folder = tmp_path_factory.mktemp("ollama")
    server = RealServer(f"http://127.0.0.1:{_free_port()}")
    environment = _clean_environment(folder) | {
        "OLLAMA_HOST": server.url,
        "OLLAMA_MODELS": str(folder / "models"),
        "OLLAMA_NO_CLOUD": "1",
        "OLLAMA_CONTEXT_LENGTH": str(server.context),  # the default, unless the machine has a large GPU
    }
    modelfile = folder / "Modelfile"
    # /v1 overrides a Modelfile's temperature with 1, so top_k is what makes the replies repeatable.
    parameters = f"PARAMETER top_k 1\nPARAMETER num_thread {THREADS}\n"
    modelfile.write_text(f'FROM {weights}\nTEMPLATE """{_OLLAMA_TEMPLATE}"""\n{parameters}')
    with _running([program, "serve"], environment, f"{server.url}/api/version"):
        create = [program, "create", server.model, "-f", modelfile]
        made = subprocess.run(create, env=environment, capture_output=True, text=True, timeout=120)
        assert made.returncode == 0, made.stderr
        yield server
    shutil.rmtree(folder / "models")  # a copy of the weights


def _find_ollama():
    if program := shutil.which("ollama") or shutil.which("ollama", path=_INSTALLED_OLLAMA):
        return program
    missing = "Ollama is not installed. Put it on PATH, or install micromamba and run `make test-models`."
    if os.environ.get("CI") == "true" and shutil.which("micromamba"):
        pytest.fail(missing)
    pytest.skip(missing)


def _free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


def _clean_environment(home):
    return {"HOME": str(home), "PATH": os.defpath}


@contextmanager
def _running(command, environment, health_url):
    """Runs a server in a process group of its own, since Ollama starts a child for each model."""
    log = Path(environment["HOME"], "server.log")
    options = {"env": environment, "stdin": subprocess.PIPE, "stderr": subprocess.STDOUT, "start_new_session": True}
    with log.open("w") as output, subprocess.Popen(list(map(str, command)), stdout=output, **options) as process:
        try:
            assert _comes_up(process, health_url), f"{command[0]} did not start:\n{log.read_text()[-2000:]}"
            yield
        finally:
            with suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)


def _comes_up(process, health_url):
    deadline = time.monotonic() + 60
    while process.poll() is None and time.monotonic() < deadline:
        with suppress(httpx2.TransportError):
            if httpx2.get(health_url, trust_env=False).is_success:
                return True
        time.sleep(0.1)
    return False
