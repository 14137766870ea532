"""A token's holder, and a search of every byte that an org keeps."""

from functools import partial

from quorum.knowledge.operations import OPERATIONS


class Holder:
    """`alice.retrieve_context(query="...")` calls that tool with Alice's token."""

    def __init__(self, org, name, scope="remember"):
        self.org, self.token = org, org.tokens.create(name, scope)

    def __getattr__(self, tool):
        return partial(self.call, tool)

    def call(self, tool, **arguments):
        return self.org.knowledge.call(self.token, tool, arguments)

    def save(self, *statements, **more):
        saved = self.remember_context(items=[{"statement": text} for text in statements], **more)
        return [item["context_id"] for item in saved["items"]]

    def private(self, query="", **more):
        return [item["statement"] for item in self.retrieve_context(query=query, **more)["private"]]

    def finds(self, query, **more):
        return [match["concept_id"] for match in self.search_knowledge(query=query, **more)["results"]]


def grant(home, agent="cto", permission="allow"):
    tools = "".join(f"  {name}: {permission}\n" for name in OPERATIONS)
    home.write(f"agents/{agent}/agent.yaml", f"role: Engineer\ntools:\n{tools}")


def holding(home, word):
    """The files with `word` in them, in any case. Git's objects are compressed, so count as the one name `git`."""
    paths = (path for path in home.root.rglob("*") if path.is_file() and ".git" not in path.parts)
    found = [str(path.relative_to(home.root)) for path in paths if word.encode() in path.read_bytes().lower()]
    committed = (home.root / ".git").exists() and word in home.git("log", "--all", "-p", "--text").lower()
    return sorted(found) + ["git"] * committed
