"""The first program in a long-lived sandbox. It is run as text, so it imports nothing of Quorum's.

The sandbox has a network of its own, which Quorum cannot join. So this opens a port there and hands the socket out:
what connects to that port talks to Quorum, and to nothing else. Then it turns into the program that Quorum names.
"""

import json
import os
import resource
import signal
import socket
import sys


def main() -> None:
    control = socket.socket(fileno=int(sys.argv[1]))
    control.set_inheritable(False)
    with socket.create_server(("127.0.0.1", 0)) as listener:
        socket.send_fds(control, [b"."], [listener.fileno()])
    words, environment = json.loads(control.makefile("rb").readline())
    # Only Quorum holds the other end of `control`, so the group dies even if Quorum is killed.
    watch = ["sh", "-c", "exec >/dev/null 2>&1; read -r _; kill -9 0"]
    os.posix_spawn("/bin/sh", watch, {}, file_actions=[(os.POSIX_SPAWN_DUP2, control.fileno(), 0)])
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    signal.signal(signal.SIGPIPE, signal.SIG_DFL)  # Python ignores it, and the program would inherit that
    try:
        os.execve(words[0], words, environment)
    except OSError as error:
        sys.exit(f"{words[0]} cannot be run: {error.strerror}.")


if __name__ == "__main__":
    main()
