"""Real llama.cpp on a model of random weights, served by a stand-in for Hugging Face."""

import asyncio
import json
import os
import select
import shutil
import subprocess
import sys
import threading
from dataclasses import replace
from http.client import HTTPConnection
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from types import SimpleNamespace
from typing import Literal
from urllib.parse import urlsplit

import gguf
import numpy as np
import pytest
from pydantic import BaseModel, Field

from quorum.models.contract import HistoryRejected, LastingFault, Message, PassingFault, Request, ToolSpec
from quorum.models.local import DEFAULT_MODEL, LocalModel, cached, download
from quorum.models.local.convert import convert
from quorum.models.reply_schemas import one_of, table
from quorum.text import digest

HELLO = Request((), (Message("user", "Hello"),), max_tokens=3)
CONFIG = {
    "model_type": "llama",
    "vocab_size": 288,
    "hidden_size": 64,
    "intermediate_size": 64,
    "num_hidden_layers": 1,
    "num_attention_heads": 2,
    "num_key_value_heads": 1,
    "max_position_embeddings": 8192,
    "rms_norm_eps": 1e-5,
    "rope_theta": 10000,
    "bos_token_id": 257,
    "eos_token_id": 258,
}
SHAPES = {"model.embed_tokens": (288, 64), "model.norm": (64,)} | {
    f"model.layers.0.{name}": shape
    for names, shape in [
        ("input_layernorm post_attention_layernorm", (64,)),
        ("self_attn.q_proj self_attn.o_proj mlp.gate_proj mlp.up_proj mlp.down_proj", (64, 64)),
        ("self_attn.k_proj self_attn.v_proj", (32, 64)),
    ]
    for name in names.split()
}
WEIGHTS = {name: np.random.default_rng(0).normal(0, 0.1, shape).astype("f4") for name, shape in SHAPES.items()}


def safetensors():
    header, body = {}, b""
    for name, values in WEIGHTS.items():
        data = (values.view("u4") >> 16).astype("<u2").tobytes()
        offsets = [len(body), len(body) + len(data)]
        header[f"{name}.weight"] = {"dtype": "BF16", "shape": values.shape, "data_offsets": offsets}
        body += data
    encoded = json.dumps(header).encode()
    return len(encoded).to_bytes(8, "little") + encoded + body


def repository(**config):
    visible = [*range(33, 127), *range(161, 173), *range(174, 256)]
    words = [*map(chr, visible), *map(chr, range(256, 324)), "he"]
    tokenizer = {
        "pre_tokenizer": {"pretokenizers": [{"type": "Digits"}, {"type": "ByteLevel"}]},
        "model": {"vocab": {word: n for n, word in enumerate(words)}, "merges": [["h", "e"]]},
        "added_tokens": [
            {"id": n, "content": word, "special": True}
            for n, word in enumerate(["<|im_start|>", "<|im_end|>"], len(words))
        ],
    }
    template = (
        "{% for m in messages %}<|im_start|>{{ m.role }}\n{{ m.content }}<|im_end|>\n{% endfor %}"
        "{% if add_generation_prompt %}<|im_start|>assistant\n{% endif %}"
    )
    return {
        "config.json": json.dumps(CONFIG | config).encode(),
        "tokenizer.json": json.dumps(tokenizer).encode(),
        "tokenizer_config.json": json.dumps({"chat_template": template}).encode(),
        "model.safetensors": safetensors(),
    }


@pytest.fixture
def tiny(tmp_path):
    for name, content in repository().items():
        (tmp_path / name).write_bytes(content)
    convert(tmp_path, tmp_path / "tiny.gguf", lambda share: None)
    return tmp_path / "tiny.gguf"


class HubHandler(BaseHTTPRequestHandler):
    def do_GET(self):
        hub, path = self.server, urlsplit(self.path).path
        repo, _, file = path.removeprefix("/api/models").lstrip("/").partition("/resolve/main/")
        files = hub.repos.get(repo, {})
        listing = json.dumps({"id": repo, "siblings": [{"rfilename": name} for name in files]}).encode()
        body = files.get(file, b"") if file else listing
        self.send_response(200 if files and body else 403)
        self.send_header("Content-Length", str(len(body)))
        self.send_header("ETag", digest(body))
        self.send_header("X-Repo-Commit", "0" * 40)
        self.end_headers()
        if self.command == "GET" and file == hub.stall_on:
            hub.stalled.set()
            self.rfile.read()  # until the client hangs up
        elif self.command == "GET":
            hub.sent.append(file)
            self.wfile.write(body)

    do_HEAD = do_GET

    def log_message(self, *args):
        pass


@pytest.fixture
def hub(tmp_path, monkeypatch):
    with ThreadingHTTPServer(("127.0.0.1", 0), HubHandler) as server:
        server.repos, server.sent = {"acme/tiny": repository()}, []
        server.stall_on, server.stalled = None, threading.Event()
        monkeypatch.setenv("HF_ENDPOINT", f"http://127.0.0.1:{server.server_port}")
        monkeypatch.setenv("HF_HOME", str(tmp_path / "hf"))
        monkeypatch.setenv("HF_TOKEN", "dummy")
        monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield server
        server.shutdown()


def using(name, act=lambda model: model.reply(HELLO), **settings):
    async def run():
        model = LocalModel(str(name), **settings)
        try:
            return await act(model)
        finally:
            await model.close()

    return asyncio.run(run())


def test_importing_and_constructing_load_nothing_heavy():
    code = "import sys, quorum.models.local as m; assert m.LocalModel().context == 8192; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert not {"xllamacpp", "numpy", "gguf", "openai", "huggingface_hub"} & set(loaded)


def test_conversion_keeps_the_weights_and_interleaves_the_rotary_rows(tiny):
    read = {t.name: gguf.dequantize(t.data, t.tensor_type) for t in gguf.GGUFReader(tiny).tensors}
    keys = WEIGHTS["model.layers.0.self_attn.k_proj"]
    assert np.allclose(read["blk.0.attn_k.weight"][:4], keys[[0, 16, 1, 17]], atol=0.01)
    assert np.allclose(read["token_embd.weight"], WEIGHTS["model.embed_tokens"], atol=0.01)


def test_a_model_is_converted_when_its_gguf_is_refused_and_then_needs_no_hub(hub):
    lines = []
    assert cached("acme/tiny") is None
    assert using("acme/tiny", progress=lines.append).usage.output
    assert lines[0].startswith("Downloading acme/tiny/model.safetensors (0 MB)")
    assert lines[0].endswith("Expect under a minute at 100 Mbit/s, and under a minute to convert it")
    assert not list(cached("acme/tiny").parent.glob("*.partial"))
    hub.repos.clear()
    assert using("acme/tiny").usage.output


def test_the_size_and_the_expected_times_are_said_before_the_weights_arrive(hub):
    hub.repos[DEFAULT_MODEL] = repository()
    hub.stall_on = "model.safetensors"
    lines = []
    announced = asyncio.Event()

    def hear(line):
        lines.append(line)
        if line.startswith("Downloading"):
            announced.set()

    async def until_announced(model):
        preparing = asyncio.create_task(model.prepare())
        await asyncio.wait_for(announced.wait(), 60)
        preparing.cancel()
        await asyncio.wait([preparing])

    using(DEFAULT_MODEL, until_announced, progress=hear)
    assert "a first goal takes about" in lines[0]
    assert "(0 MB)" in lines[1]


def test_the_expected_time_follows_the_size():
    assert download.expected_time(1_060_000_000, to_convert=False) == "Expect about 2 minutes at 100 Mbit/s"
    assert download.expected_time(3_420_000_000, to_convert=True).startswith("Expect about 5 minutes")


def test_the_publishers_gguf_is_preferred_and_two_processes_download_it_once(hub, tiny):
    hub.repos["acme/tiny-GGUF"] = {"t-f16.gguf": b"big", "t-Q4_K_M.gguf": tiny.read_bytes()}

    async def both(model):
        other = LocalModel("acme/tiny")
        await asyncio.gather(model.prepare(), model.prepare(), other.prepare())
        await other.close()

    using("acme/tiny", both)
    assert [file for file in hub.sent if file] == ["t-Q4_K_M.gguf"]


def test_a_cancelled_download_leaves_no_model_and_the_next_one_finishes(hub):
    hub.stall_on = "model.safetensors"

    async def interrupt(model):
        preparing = asyncio.create_task(model.prepare())
        assert await asyncio.to_thread(hub.stalled.wait, 60)
        preparing.cancel()
        await asyncio.wait([preparing])
        assert cached("acme/tiny") is None
        hub.stall_on = None
        return await model.reply(HELLO)

    assert using("acme/tiny", interrupt).usage.output


@pytest.mark.parametrize(
    ("name", "complaint"),
    [
        ("models/gone.gguf", "no model file at"),
        ("llama3", "owner/repo"),
        ("acme/tiny/../../x.gguf", "no model file at"),
        ("acme/absent", r"refused acme/absent \(HTTP 403\)"),
        ("acme/other", "cannot convert it: its architecture"),
        ("acme/other/page.gguf", "not a GGUF file"),
    ],
)
def test_a_bad_name_says_what_to_do(hub, name, complaint):
    hub.repos |= {"acme/other": repository(model_type="bert")}
    if name.endswith("page.gguf"):
        hub.repos["acme/other"]["page.gguf"] = b"<html>"
    with pytest.raises(LastingFault, match=complaint):
        using(name)
    assert cached(name) is None
    assert "model.safetensors" not in hub.sent


def test_no_network_says_what_to_do(hub):
    hub.shutdown()
    hub.server_close()
    with pytest.raises(LastingFault, match="Check the connection"):
        using("acme/tiny")


def test_a_full_disk_is_reported_with_both_sizes(tmp_path, monkeypatch):
    monkeypatch.setattr(shutil, "disk_usage", lambda path: SimpleNamespace(free=2e9))
    with pytest.raises(LastingFault, match=r"needs 5\.1 GB .* 2\.0 GB is free"):
        download._check_room(tmp_path, 5_000_000_000)


def test_a_truncated_file_is_named_and_nothing_reaches_the_terminal(tiny, capfd):
    tiny.write_bytes(tiny.read_bytes()[:-5000])
    with pytest.raises(LastingFault, match=r"could not load .*tiny\.gguf"):
        using(tiny)
    assert capfd.readouterr() == ("", "")


def test_the_server_wants_its_key_and_allows_no_origin(tiny):
    async def knock(model):
        await model.prepare()
        connection = HTTPConnection(urlsplit(model._server.url).netloc)
        connection.request("POST", "/v1/chat/completions", "{}", {"Origin": "http://site.example"})
        response = connection.getresponse()
        connection.close()
        return connection.host, response.status, response.getheader("Access-Control-Allow-Origin") or None

    assert using(tiny, knock) == ("127.0.0.1", 401, None)


def test_a_server_that_dies_is_a_passing_fault_and_is_restarted(tiny):
    async def crash(model):
        def kill(piece):
            model._server._process.kill()
            model._server._process.wait()

        endless = {"type": "string", "minLength": 7000, "pattern": "^a+$"}
        with pytest.raises(PassingFault, match="restarts"):
            await model.reply(replace(HELLO, max_tokens=7000, schema=endless, on_text=kill))
        return await model.reply(HELLO)

    assert using(tiny, crash).usage.output


@pytest.mark.skipif(not hasattr(os, "pidfd_open"), reason="waits on a process that is not its child")
def test_the_server_dies_with_a_killed_parent(tiny):
    code = (
        "import asyncio, sys; from quorum.models.local import LocalModel; m = LocalModel(sys.argv[1]); "
        "asyncio.run(m.prepare()); print(m._server._process.pid, flush=True); input()"
    )
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen([sys.executable, "-c", code, tiny], **pipes) as parent:
        worker = os.pidfd_open(int(parent.stdout.readline()))
        parent.kill()
    assert select.select([worker], [], [], 30)[0]
    os.close(worker)


def test_agents_who_alternate_keep_their_cached_prompts(tiny):
    async def two_rounds(model):
        requests = [replace(HELLO, system=("Org. " * 60, name * 100)) for name in "abc" * 2]
        return await asyncio.gather(*map(model.reply, requests))

    fresh = [reply.usage.input for reply in using(tiny, two_rounds)]
    assert min(fresh[:3]) > 100 > 5 > max(fresh[3:])


@pytest.mark.parametrize("name", ['"Teen Zone"', "C:\\Zoné"])
def test_a_long_choice_that_needs_escaping_comes_back_whole(tiny, name):
    choices = [f"We should {verb} a weekly {name} event with a mix of book exchanges and games." for verb in "ab"]
    request = replace(HELLO, max_tokens=200, schema=table(choice=one_of(choices)))
    reply = using(tiny, lambda model: model.reply(request))
    assert json.loads(reply.text)["choice"] in choices


def test_a_prompt_past_the_context_asks_for_a_fresh_history(tiny):
    with pytest.raises(HistoryRejected):
        using(tiny, lambda model: model.reply(replace(HELLO, system=("x" * 2000,))), context=512)


def test_a_closed_model_works_on_another_event_loop(tiny):
    model = LocalModel(str(tiny))

    async def twice():
        try:
            return await asyncio.gather(model.reply(HELLO), model.reply(HELLO))
        finally:
            await model.close()

    assert all(reply.usage.output for _ in range(2) for reply in asyncio.run(twice()))


class Task(BaseModel):
    agent: Literal["ada", "lin"]
    text: str = Field(max_length=120)


class Plan(BaseModel):
    tasks: list[Task] = Field(min_length=2, max_length=3)


class Document(BaseModel):
    path: Literal["docs/rules.md", "docs/loans.md"]
    content: str


@pytest.mark.real_model
def test_a_real_model_calls_a_tool_and_fills_in_a_schema():
    write = ToolSpec("write_file", "Write a file.", Document.model_json_schema())
    task = Request(("You run a tool library.",), (Message("user", "Write the rules for borrowing tools."),))
    planning = (Message("user", "Plan the opening day as tasks for ada and lin, in JSON."),)

    async def work(model):
        return (
            await model.reply(replace(task, tools=(write,), next_tools=(write,), max_tokens=300)),
            await model.reply(replace(task, messages=planning, schema=Plan.model_json_schema())),
        )

    wrote, planned = using("HuggingFaceTB/SmolLM2-360M-Instruct", work)
    content = Document(**wrote.calls[0].arguments).content
    assert "\n## " in content
    assert "tool" in content.lower()
    assert Plan.model_validate_json(planned.text).tasks


def test_a_call_past_its_deadline_is_a_passing_fault_and_loading_does_not_count(tiny):
    async def ask(model):
        with pytest.raises(PassingFault, match="raise `timeout`"):
            await model.reply(HELLO)
        return model._server.alive

    assert using(tiny, ask, timeout=0.0001)
