"""Telling the operator how to add an optional part."""

import shlex
import sys
from importlib.util import find_spec


def install_command(extra: str) -> str:
    """The shell command that installs one of Quorum's extras.

    It works from any folder, however Quorum was installed: the installer reads the extras of the installed copy.
    It names this interpreter, because an installer in another environment would look for Quorum on PyPI.
    """
    python = sys.executable
    installer = [python, "-m", "pip", "install"] if find_spec("pip") else ["uv", "pip", "install", "--python", python]
    return shlex.join([*installer, f"quorum-org[{extra}]"])


def needs_extra(subject: str, extra: str) -> str:
    return f"{subject} needs the `{extra}` extra. Run: {install_command(extra)}"


def is_installed(module: str) -> bool:
    """Whether a module is there, without importing it."""
    try:
        return find_spec(module) is not None
    except ImportError:  # its parent package is missing
        return False
