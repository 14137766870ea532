"""The first program in a long-lived sandbox. It is run as text, so it imports nothing of Quorum's.

The sandbox has a network of its own, which Quorum cannot join. So this opens a port there and hands the socket out:
what connects to that port talks to Quorum, and to nothing else.
Then it starts the program that Quorum names, and ends all that the program started once it or Quorum has gone.
"""

import glob
import json
import os
import resource
import signal
import socket
import sys
import threading
from contextlib import suppress

_PR_SET_CHILD_SUBREAPER = 36


def main() -> int:
    control = socket.socket(fileno=int(sys.argv[1]))
    control.set_inheritable(False)
    with socket.create_server(("127.0.0.1", 0)) as listener:
        socket.send_fds(control, [b"."], [listener.fileno()])
    words, environment = json.loads(control.makefile("rb").readline())
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    adopt_orphans()
    try:
        program = os.posix_spawn(words[0], words, environment, setpgroup=0, setsigdef=[signal.SIGPIPE])
    except OSError as error:
        sys.exit(f"{words[0]} cannot be run: {error.strerror}.")
    os.closerange(0, 2)  # so that the program alone holds the pipes
    threading.Thread(target=end_with_quorum, args=(control, program), daemon=True).start()
    while (ended := os.wait())[0] != program:
        pass
    end_the_rest(program)
    status = os.waitstatus_to_exitcode(ended[1])
    return status if status >= 0 else 128 - status


def adopt_orphans() -> None:
    """On Linux, a command that detaches itself becomes this process's child, and can still be found."""
    if sys.platform == "linux":
        with suppress(ImportError):
            import ctypes

            ctypes.CDLL(None).prctl(_PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)


def end_with_quorum(control: socket.socket, program: int) -> None:
    """Only Quorum holds the other end of `control`, so it closes even if Quorum is killed."""
    with suppress(OSError):
        control.recv(1)
    with suppress(OSError):
        os.kill(program, signal.SIGKILL)


def end_the_rest(group: int) -> None:
    with suppress(OSError):
        os.killpg(group, signal.SIGKILL)
    while remaining := children():
        for child in remaining:
            os.kill(child, signal.SIGKILL)
            os.waitpid(child, 0)


def children() -> list[int]:
    found: list[int] = []
    for path in glob.glob("/proc/self/task/*/children"):
        with suppress(OSError), open(path) as listed:
            found += map(int, listed.read().split())
    return found


if __name__ == "__main__":
    os._exit(main())
