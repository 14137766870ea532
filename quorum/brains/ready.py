"""Ready settings for the coding agents that Quorum knows, found by the name of the program.

Each points the coding agent at the gate, has it ask before it acts, and keeps it from calling home.
"""

import json
import re
import shutil
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field

from quorum.json_types import Json

SERVER = "quorum"  # the name of the MCP server that has the agent's tools
_TOOL_SECONDS = 86_400  # Quorum's tools keep their own time limits


@dataclass(frozen=True)
class Gateway:
    """Where a metered brain sends its model calls."""

    url: str
    token: str
    protocol: str  # "anthropic" or "openai"
    model: str
    context: int
    most_reply: int

    @property
    def is_openais(self) -> bool:
        return bool(re.match(r"gpt-\d|o\d", self.model))

    def environment(self) -> dict[str, str]:
        if self.protocol == "anthropic":
            return {"ANTHROPIC_BASE_URL": self.url, "ANTHROPIC_API_KEY": self.token}
        return {"OPENAI_BASE_URL": f"{self.url}/v1", "OPENAI_API_KEY": self.token}


@dataclass(frozen=True)
class Situation:
    """What the settings of one start depend on."""

    gateway: Gateway | None  # None for a brain with its own account
    instructions: str  # the agent's role and memory
    instructions_file: str  # the same, as a file that the brain can read
    network: bool
    search_path: str  # its PATH
    unrestricted: bool  # it runs in the sandbox, and none of its steps is denied or needs approval


@dataclass(frozen=True)
class Launch:
    """How to start a coding agent and its session."""

    environment: Mapping[str, str] = field(default_factory=dict)
    session_options: Json = field(default_factory=dict)  # the `_meta` of its session
    mode: str = ""  # the session's mode
    has_instructions: bool = False  # otherwise they open the first message


@dataclass(frozen=True)
class Ready:
    """A kind of coding agent."""

    package: str = ""  # on npm
    protocols: tuple[str, ...] = ("anthropic", "openai")
    launch: Callable[[Situation], Launch] = lambda situation: Launch()
    ignores_repository_settings: bool = False


def _claude_code(situation: Situation) -> Launch:
    asked = ["Bash", "Read", "Edit", "Write", "Glob", "Grep", "NotebookEdit"]
    if situation.network:
        asked.append("WebFetch")
    environment = {
        "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1",
        "CLAUDE_CODE_DISABLE_AUTO_MEMORY": "1",  # the agent has a memory, and this home ends with the task
        "CLAUDE_CODE_DISABLE_BACKGROUND_TASKS": "1",
        "MCP_TOOL_TIMEOUT": str(_TOOL_SECONDS * 1000),
        "ENABLE_TOOL_SEARCH": "false",
    }
    if gateway := situation.gateway:
        models = ("MODEL", "DEFAULT_HAIKU_MODEL", "DEFAULT_SONNET_MODEL", "DEFAULT_OPUS_MODEL")
        environment |= {f"ANTHROPIC_{name}": gateway.model for name in models}
    options = {
        "tools": [*asked, "Agent"],
        "title": "A task in Quorum",  # or it pays a model to think of one
        "settingSources": [],
        "strictMcpConfig": True,
        "settings": {
            "permissions": {"ask": asked, "allow": [f"mcp__{SERVER}"]},
            "attribution": {"commit": "", "pr": ""},
        },
    }
    session = {"systemPrompt": {"append": situation.instructions}, "claudeCode": {"options": options}}
    return Launch(environment, session, mode="default", has_instructions=True)


def _opencode(situation: Situation) -> Launch:
    permission = dict.fromkeys(("bash", "edit", "read", "grep", "glob"), "ask")
    permission |= {"webfetch": "ask" if situation.network else "deny", "question": "deny", "skill": "deny"}
    if not shutil.which("rg", path=situation.search_path):  # it would try to download ripgrep; commands can search too
        permission |= {"grep": "deny", "glob": "deny"}
    config: Json = {
        "instructions": [situation.instructions_file],
        "permission": permission | {"external_directory": "allow", "doom_loop": "allow"},
        "share": "disabled",
        "snapshot": False,
        "agent": {"title": {"disable": True}},
        "experimental": {"mcp_timeout": _TOOL_SECONDS * 1000, "continue_loop_on_deny": True},
    }
    if gateway := situation.gateway:
        # OpenAI's own models take tools only at /responses, which most other servers lack.
        provider = gateway.protocol if gateway.protocol == "anthropic" or gateway.is_openais else "openai-compatible"
        config["provider"] = {
            provider: {
                "npm": f"@ai-sdk/{provider}",
                "options": {"baseURL": f"{gateway.url}/v1", "apiKey": gateway.token},
                "models": {gateway.model: {"limit": {"context": gateway.context, "output": gateway.most_reply}}},
            }
        }
        config["enabled_providers"] = [provider]
        config["model"] = config["small_model"] = f"{provider}/{gateway.model}"
    off = ("AUTOUPDATE", "MODELS_FETCH", "PROJECT_CONFIG", "CLAUDE_CODE", "EXTERNAL_SKILLS", "DEFAULT_PLUGINS")
    environment = {f"OPENCODE_DISABLE_{name}": "1" for name in (*off, "LSP_DOWNLOAD")}
    environment |= {"OPENCODE_PURE": "1", "OPENCODE_CONFIG_CONTENT": json.dumps(config)}
    return Launch(environment, has_instructions=True)


def _codex(situation: Situation) -> Launch:
    config: Json = {"developer_instructions": situation.instructions, "web_search": "disabled"}
    environment = {
        "NO_BROWSER": "1",
        "DEFAULT_AUTH_REQUEST": json.dumps({"methodId": "api-key"}),
        # Only in its read-only mode does Codex ask before it changes anything.
        "INITIAL_AGENT_MODE": "agent-full-access" if situation.unrestricted else "read-only",
    }
    if gateway := situation.gateway:
        provider = {"name": "Quorum", "base_url": f"{gateway.url}/v1", "env_key": "OPENAI_API_KEY"}
        config |= {"model": gateway.model, "model_provider": "gate", "model_providers": {"gate": provider}}
        environment["MODEL_PROVIDER"] = "gate"
    return Launch(environment | {"CODEX_CONFIG": json.dumps(config)}, has_instructions=True)


_READY = {
    "claude-agent-acp": Ready(
        "@agentclientprotocol/claude-agent-acp", ("anthropic",), _claude_code, ignores_repository_settings=True
    ),
    # OpenCode runs a repository's plug-ins even when it is told to ignore the repository's settings.
    "opencode": Ready("opencode-ai", ("anthropic", "openai"), _opencode),
    "codex-acp": Ready("@agentclientprotocol/codex-acp", ("openai",), _codex),
}


def ready_for(words: Sequence[str]) -> Ready:
    """The settings for a command line such as `opencode acp` or `node /opt/claude-agent-acp/dist/index.js`."""
    program, *arguments = words
    names = [re.sub(r"\.exe$", "", program.rpartition("/")[2])]
    names += [part for word in arguments if "node_modules/" in word or word[:1] == "@" for part in word.split("/")]
    return next((_READY[name] for name in (name.partition("@")[0] for name in names) if name in _READY), Ready())
