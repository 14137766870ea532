"""`quorum completion`: the scripts for each shell, and the answers that they ask for.

Click's own scripts put a name on the command line unquoted, and ids are file names, which can hold anything.
"""

import re
from pathlib import Path

import click


@click.command()
@click.argument("shell", type=click.Choice(["bash", "zsh", "fish"], case_sensitive=False), metavar="SHELL")
@click.option("--line", hidden=True, help="The command line, up to the cursor.")
@click.option("--word", hidden=True, default="", help="The end of the line that bash will replace.")
def completion(shell: str, line: str | None, word: str) -> None:
    """Print the script for Tab completion in bash, zsh or fish.

    Load it from the start-up file of your SHELL:

    \b
    eval "$(quorum completion bash)"   # in ~/.bashrc
    eval "$(quorum completion zsh)"    # in ~/.zshrc, after compinit
    quorum completion fish | source    # in ~/.config/fish/config.fish
    """
    if line is None:
        script = Path(__file__).with_name("shells") / f"quorum.{shell}"
        click.echo(script.read_text(encoding="utf-8"), nl=False)
    else:
        click.echo("\n".join(_completion_lines(shell, line, word)))


def _completion_lines(shell: str, line: str, word: str) -> list[str]:
    """The lines that a shell's script reads: `file`, `dir` or `plain`, and then one for each candidate."""
    from click.shell_completion import ShellComplete

    *before, typed = _words(line)
    root = click.get_current_context().find_root().command
    items = ShellComplete(root, {}, "quorum", "").get_completions(before[1:], typed)
    if paths := [item.type for item in items if item.type != "plain"]:
        return paths[:1]
    option = typed[: typed.find("=") + 1] if typed.startswith("-") else ""
    found = {option + item.value: item.help or "" for item in items}
    if shell == "bash":
        quoted = line.removesuffix(word).endswith(("'", '"'))
        return ["plain", *_for_bash(list(found), typed, word, quoted=quoted)]
    if shell == "zsh":
        return ["plain", *(_for_zsh(name, text) for name, text in found.items())]
    return ["plain", *(f"{name}\t{text}" for name, text in found.items())]


def _words(line: str) -> list[str]:
    """Split a command line into words. The last is under the cursor, and may be empty or in an open quotation."""
    from click.shell_completion import split_arg_string

    return [word.removesuffix("\0") for word in split_arg_string(line + "\0")]


def _for_zsh(name: str, description: str) -> str:
    escaped = re.sub(r"[\\:]", r"\\\g<0>", name)
    return f"{escaped}:{description}" if description else escaped


def _for_bash(names: list[str], typed: str, word: str, quoted: bool) -> list[str]:
    """Bash quotes nothing, and replaces only what follows the last `=`, `:` or open quotation mark."""
    replaced = word if quoted else _words(word)[-1]
    kept = len(typed) - len(replaced)
    if quoted:
        return [name[kept:] for name in names if not re.search(r"""["'`$\\!]""", name)]
    return [re.sub(r"[^\w,.\x80-\U0010ffff-]", r"\\\g<0>", name[kept:]) for name in names]


COMMANDS = [completion]
