"""A small real repository with a bug in it, as an operator would have."""

import subprocess

CART = "mean() { echo $(( $1 / $2 )); }\n"
FIXED = 'mean() { if [ "$2" = 0 ]; then echo 0; else echo $(( $1 / $2 )); fi; }\n'
CHECK = 'set -e\n. ./cart.sh\n[ "$(mean 6 3)" = 2 ]\n'
EMPTY_CART = '[ "$(mean 0 0)" = 0 ]\n'


class Repository:
    def __init__(self, folder, object_format="sha1"):
        self.folder = folder
        folder.mkdir(parents=True)
        self.git("init", "-q", "-b", "main", f"--object-format={object_format}")
        self.commit({"cart.sh": CART, "check.sh": CHECK, "Makefile": "test:\n\tsh check.sh\n"})

    def git(self, *arguments):
        command = ["git", "-c", "user.name=Founder", "-c", "user.email=founder@example.com", *arguments]
        return subprocess.run(command, cwd=self.folder, check=True, capture_output=True, text=True).stdout.strip()

    def commit(self, files, branch=""):
        if branch:
            self.git("switch", "-q", branch)
        for name, text in files.items():
            (self.folder / name).write_text(text)
        self.git("add", ".")
        self.git("commit", "-qm", "By the founder")
        made = self.git("rev-parse", "HEAD")
        self.git("switch", "-q", "main")
        return made

    def proposed(self):
        return self.git("for-each-ref", "--format=%(refname:short)", "refs/heads/quorum").split()

    def changed(self, branch):
        return self.git("diff", "--name-only", f"main...{branch}").split("\n")
