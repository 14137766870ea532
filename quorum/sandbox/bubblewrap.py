"""The arguments for bubblewrap. A command sees only the files that these arguments mount."""

import os
import shutil
import subprocess
from collections.abc import Mapping, Sequence
from pathlib import Path

ORG = Path("/org")  # where the parts of the org that a command may see are mounted
_SYSTEM = ("/usr", "/bin", "/sbin", "/lib", "/lib32", "/lib64")
_ETC = ("alternatives", "ld.so.cache", "localtime", "passwd", "group", "ssl/certs", "pki/tls/certs", "pki/ca-trust")
_NETWORK = ("resolv.conf", "hosts", "nsswitch.conf")
_ISOLATION = ("--unshare-all", "--die-with-parent", "--new-session", "--cap-drop", "ALL")


def why_not() -> str:
    """Why a sandbox cannot be made on this machine. Empty if one can."""
    program = shutil.which("bwrap")
    if not program:
        return "bubblewrap is not installed (on Debian or Ubuntu: apt-get install bubblewrap; macOS has none)"
    try:
        trial = [program, *_ISOLATION, *_system(), "--size", "4096", "--tmpfs", "/tmp", "/bin/sh", "-c", ":"]
        done = subprocess.run(trial, capture_output=True, text=True, timeout=20, check=False)
    except (OSError, subprocess.TimeoutExpired) as error:
        return f"bubblewrap does not start: {error}"
    return f"bubblewrap does not work here: {done.stderr.strip()}" if done.returncode else ""


def shows(path: Path, hidden: Sequence[Path]) -> bool:
    """Whether every sandbox shows `path`, as part of the system."""
    return any(map(path.is_relative_to, _SYSTEM)) and not any(map(path.is_relative_to, hidden))


def arguments(
    *, mounts: Mapping[Path, tuple[Path, bool]], hidden: Sequence[Path], tools: Sequence[Path], network: bool, tmp: int
) -> list[str]:
    """The bubblewrap command line, up to the program to run.

    `mounts` maps a path in the sandbox to its source and whether it is writable. `tools` keep their own paths.
    """
    parts = [shutil.which("bwrap") or "bwrap", *_ISOLATION]
    etc_files = list(_ETC)
    if network:
        parts.append("--share-net")
        etc_files += _NETWORK
    parts += _system()
    for name in etc_files:
        parts += ["--ro-bind-try", f"/etc/{name}", f"/etc/{name}"]
    parts += ["--size", str(tmp), "--tmpfs", "/tmp", "--size", str(tmp), "--tmpfs", "/dev/shm"]
    # A private folder can lie inside a shown one (an org in /usr/src), and a tool inside a private one
    # (~/.pyenv). Mounting from the top down lets the innermost decide.
    shown = [*map(Path, _SYSTEM), *tools]
    covered = [folder for folder in hidden if folder.is_dir() and any(map(folder.is_relative_to, shown))]
    layers = [(tool, False) for tool in tools] + [(folder, True) for folder in covered]
    for folder, hide in sorted(layers):
        if hide:
            parts += ["--size", "4096", "--tmpfs", str(folder)]
        else:
            parts += ["--ro-bind-try", str(folder), str(folder)]
    for inside, (source, writable) in sorted(mounts.items()):
        parts += ["--bind" if writable else "--ro-bind-try", str(source), str(inside)]
    return [*parts, "--remount-ro", "/", "--remount-ro", "/dev"]


def _system() -> list[str]:
    parts = []
    for folder in _SYSTEM:
        if os.path.islink(folder):
            parts += ["--symlink", os.readlink(folder), folder]
        else:
            parts += ["--ro-bind-try", folder, folder]
    return [*parts, "--proc", "/proc", "--dev", "/dev"]
