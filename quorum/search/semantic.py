"""The optional embedding model. Its libraries are imported only when it is loaded."""

import threading
from collections.abc import Sequence
from importlib import import_module
from pathlib import Path
from typing import Any, NamedTuple, Protocol

from quorum.errors import QuorumError
from quorum.extras import install_command, is_installed
from quorum.text import one_line, tidy

DEFAULT_EMBEDDER = "Xenova/all-MiniLM-L6-v2"
_LIBRARIES = ("onnxruntime", "tokenizers", "numpy", "huggingface_hub")
_MOST_TOKENS = 256


class Embedding(NamedTuple):
    """What a model makes of one text."""

    vector: Sequence[float]
    """The text's meaning. Of length 1, or all zeros if the model cannot read the text."""
    tokens: Sequence[Sequence[float]] = ()
    """A vector for each of the text's tokens, if the model gives them."""


class Embedder(Protocol):
    """A model that turns texts into vectors, for search by meaning."""

    @property
    def name(self) -> str:
        """Vectors are stored under this name, and never compared with another embedder's."""

    @property
    def loaded(self) -> bool: ...

    def load(self) -> None:
        """Load the model, which may be slow and may download it. Raises QuorumError on failure."""

    def embed(self, texts: Sequence[str]) -> Sequence[Embedding]:
        """One embedding for each text. Thread-safe."""


def installed() -> bool:
    return all(map(is_installed, _LIBRARIES))


class OnnxEmbedder:
    """A mean-pooled sentence model: a Hugging Face name, or a folder with model.onnx and tokenizer.json."""

    def __init__(self, name_or_folder: str | Path = DEFAULT_EMBEDDER) -> None:
        self.name = str(name_or_folder)
        self._lock = threading.Lock()
        self._tokenizer: Any = None
        self._session: Any = None

    @property
    def loaded(self) -> bool:
        return self._session is not None

    def load(self) -> None:
        with self._lock:
            if self.loaded:
                return
            if not installed():
                raise QuorumError(f"Search by meaning needs an extra: {install_command('semantic')}")
            try:
                self._open()
            except Exception as error:  # these libraries raise plain Exceptions
                raise QuorumError(
                    f"Cannot load the embedding model {self.name!r}: {one_line(str(error), 200)} "
                    "Name a Hugging Face model, or a folder, that has onnx/model.onnx and tokenizer.json."
                ) from error

    def _open(self) -> None:
        tokenizers = import_module("tokenizers")
        tokenizer = tokenizers.Tokenizer.from_file(self._file("tokenizer.json"))
        tokenizer.truncation = tokenizers.Truncation(_MOST_TOKENS)
        tokenizer.padding = None
        self._tokenizer = tokenizer.compile()
        runtime = import_module("onnxruntime")
        runtime.disable_telemetry_events()
        options = runtime.SessionOptions()
        options.intra_op_num_threads = 1  # background work leaves the other cores to the org
        model = self._file("onnx/model.onnx")
        self._session = runtime.InferenceSession(model, options, providers=["CPUExecutionProvider"])

    def _file(self, name: str) -> str:
        folder = Path(self.name).expanduser()
        if folder.is_dir():
            return str(folder / name if (folder / name).exists() else folder / Path(name).name)
        hub = import_module("huggingface_hub")
        cached = hub.try_to_load_from_cache(self.name, name)
        return cached if isinstance(cached, str) else str(hub.hf_hub_download(self.name, name))

    def embed(self, texts: Sequence[str]) -> list[Embedding]:
        self.load()
        # One at a time: on one core, padding a batch costs more than batching saves.
        return [self._embedding(tidy(text[: _MOST_TOKENS * 16])) for text in texts]

    def _embedding(self, text: str) -> Embedding:
        numpy = import_module("numpy")
        encoded = self._tokenizer.encode(text)
        given = {
            "input_ids": encoded.ids,
            "attention_mask": encoded.attention_mask,
            "token_type_ids": encoded.type_ids,
        }
        inputs = {each.name: numpy.array([given[each.name]], "int64") for each in self._session.get_inputs()}
        output = self._session.run(None, inputs)[0][0]
        vector = output.mean(axis=0) if output.ndim == 2 else output
        norm = numpy.linalg.norm(vector) or 1
        # Texts in a script that the model lacks would all look alike, so they get a vector of zeros.
        unknown = self._tokenizer.decode_tokens(encoded.ids).count("[UNK]")
        if unknown * 5 >= len(encoded.ids):
            return Embedding([0.0] * len(vector))
        tokens = output[1:-1] if output.ndim == 2 else ()  # the first and the last only mark the text's ends
        return Embedding((vector / norm).tolist(), tokens)
