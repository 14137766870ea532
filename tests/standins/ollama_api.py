"""A stand-in for Ollama: its chat completions, and the calls that describe its models."""

import json
from dataclasses import replace

from tests.standins.openai_api import ChatStandIn
from tests.standins.server import Bill, as_json, require

_EFFORTS = ("high", "medium", "low", "max", "none")


class OllamaStandIn(ChatStandIn):
    """A prompt past the context is shortened in silence. A script function gets only what the model would see.

    `context` is the server's setting, `num_ctx` the Modelfile's, and `trained_context` the model's ceiling.
    No field of a request to /v1 changes the context, and any key is taken.
    Source: the responses of a running Ollama 0.24.
    """

    models = ("qwen3:8b", "llama3.2:latest")
    context = 4096
    whole_calls = True

    def __init__(
        self, script=(), *, num_ctx=None, trained_context=131_072, capabilities=("tools", "thinking"), **options
    ):
        super().__init__(script, **options)
        self.context = min(num_ctx or self.context, trained_context)
        self.num_ctx = num_ctx
        self.trained_context = trained_context
        self.capabilities = capabilities
        self.shortened = 0  # how many prompts lost something
        self._loaded = None

    def authorize(self, request):
        pass

    def knows(self, model):
        return super().knows(model) or super().knows(f"{model}:latest")

    def get(self, path):
        """/api/ps lists a model, and with it the real context, only once a request has loaded it."""
        loaded = [_listed(self._loaded) | {"context_length": self.context}] if self._loaded else []
        pages = {
            "/api/version": {"version": "0.24.0"},
            "/api/ps": {"models": loaded},
            "/api/tags": {"models": list(map(_listed, self.models))},
            "/v1/models": {"object": "list", "data": [{"id": name, "object": "model"} for name in self.models]},
        }
        return as_json(pages[path]) if path in pages else super().get(path)

    def respond(self, path, headers, content):
        if path == "/api/show":
            return self._show(json.loads(content).get("model"))
        return super().respond(path, headers, content)

    def check(self, request):
        super().check(request)
        body = request.body
        self._loaded = body["model"]
        request.body = body | {"messages": self._fit(body)}
        self.shortened += request.body != body
        prompt = json.dumps([body.get("tools"), request.body["messages"]])
        return prompt[-self.context * 4 :]

    def check_rules(self, body):
        model = body["model"]
        effort = body.get("reasoning_effort") or "none"
        require(effort in _EFFORTS, f"invalid reasoning value: '{effort}' (must be one of {', '.join(_EFFORTS)})")
        for message in body["messages"]:
            _check_message(message)
        require(self.knows(model), f"model '{model}' not found", 404)
        require(effort == "none" or "thinking" in self.capabilities, f'"{model}" does not support thinking')
        no_tools = f"registry.ollama.ai/library/{_listed(model)['name']} does not support tools"
        require(not body.get("tools") or "tools" in self.capabilities, no_tools)

    def check_size(self, tokens, body):
        pass

    def limit(self, body):
        """max_completion_tokens is ignored without a word."""
        return body.get("max_tokens")

    def thinks(self, body):
        return super().thinks(body) and "thinking" in self.capabilities

    def message(self, answer, body):
        """Ollama parses the model's calls itself, so one that was cut off never arrives as a call."""
        whole = replace(answer, calls=()) if answer.stop == "length" else answer
        message = super().message(whole, body) | {"content": answer.text}
        return message | {"reasoning": answer.thought} if answer.thinking else message

    def charge_for(self, prompt, output, thinking, *, writes=False):
        return self.charge(Bill(input=len(prompt) // 4, output=output, thinking=thinking))

    def usage(self, bill):
        return {name: count for name, count in super().usage(bill).items() if name != "prompt_tokens_details"}

    def error(self, fault):
        kind = {400: "invalid_request_error", 404: "not_found_error"}.get(fault.status, "api_error")
        return {"error": {"message": fault.message, "type": kind, "param": None, "code": None}}

    def _show(self, model):
        """The context here is the model's ceiling. The server's own setting is not shown."""
        if not self.knows(model):
            return as_json({"error": f"model '{model}' not found"}, 404)
        shown = {
            "model_info": {"general.architecture": "llama", "llama.context_length": self.trained_context},
            "capabilities": ["completion", *self.capabilities],
        }
        parameters = {"parameters": f"{'num_ctx':30} {self.num_ctx}"} if self.num_ctx else {}
        return as_json(shown | parameters)

    def _fit(self, body):
        """Old messages go first, bar the system's and the last. Then the prompt loses its beginning."""
        messages = list(body["messages"])

        def excess():
            return len(json.dumps([body.get("tools"), messages])) - self.context * 4

        for message in body["messages"][:-1]:
            if excess() > 0 and message["role"] != "system":
                messages.remove(message)
        for index, message in enumerate(messages):
            if excess() > 0 and isinstance(message.get("content"), str):
                messages[index] = message | {"content": message["content"][excess() :]}
        return messages


def _listed(model):
    name = model if ":" in model else f"{model}:latest"
    return {"name": name, "model": name, "details": {"format": "gguf", "family": "llama"}}


def _check_message(message):
    require(message.get("content") is not None or message.get("tool_calls"), "invalid message content type: <nil>")
    for call in message.get("tool_calls") or ():
        try:
            arguments = json.loads(call["function"]["arguments"])
        except ValueError:
            arguments = None
        require(isinstance(arguments, dict), "invalid tool call arguments")
