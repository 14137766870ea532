"""Bearer tokens. Only their hashes are kept, and each use reads the file, so a revocation holds at once."""

import os
import secrets
from dataclasses import asdict, dataclass, replace

from quorum.errors import DamagedFile, NotFound, QuorumError, suggestion
from quorum.knowledge.members import CONTEXTS, Forbidden, Member, Unauthenticated
from quorum.settings.org import ID
from quorum.store import OPERATOR, Store, files
from quorum.text import digest

PREFIX = "qrm_"
_COVERS = {
    "read": {"read"},
    "remember": {"read", "remember"},
    "operator": {"read", "remember", "operator"},
    "webhook": {"webhook"},
}


@dataclass(frozen=True)
class Token:
    id: str
    name: str  # of the member; for a webhook, of the trigger
    scope: str
    created: str
    revoked: str = ""  # a revoked token stays on file, so that its member's name stays taken

    @property
    def member(self) -> Member:
        return Member("webhook" if self.scope == "webhook" else "member", self.name)

    def covers(self, scope: str) -> bool:
        return scope in _COVERS.get(self.scope, ())

    def require(self, scope: str) -> None:
        if not self.covers(scope):
            raise Forbidden(f"This needs a token with the scope {scope!r}, and yours has {self.scope!r}.")


class TokenStore:
    def __init__(self, store: Store) -> None:
        self._store, self._path = store, store.private / "tokens.json"
        self._read: tuple[files.Signature | None, dict[str, Token]] = (None, {})

    def create(self, name: str, scope: str, *, new_member: bool) -> str:
        """Returns the token itself, which cannot be had again."""
        name, secret = name.strip().lower(), PREFIX + secrets.token_hex(24)
        if scope not in _COVERS:
            raise QuorumError(f"{scope[:80]!r} is not a scope{suggestion(scope, _COVERS)}")
        if not ID.fullmatch(name):
            raise QuorumError("A member's name has up to 64 letters, digits, dots and hyphens, such as laptop-1.")
        with self._store.change(OPERATOR):
            token, known = Token(os.urandom(4).hex(), name, scope, self._store.now()), self._on_file()
            if new_member and self._exists(token.member, known):
                raise Forbidden(
                    f"{name} is already a member, and a second token would open their private context. "
                    f"On the org's machine, run `quorum token create {name} --scope {scope}`."
                )
            self._save(known | {digest(secret, 64): token})
            said = f"Made token {token.id} for {name}, with scope {scope}"
            self._store.event("token.created", OPERATOR, said, token=token.id, member=name, scope=scope)
        return secret

    def revoke(self, which: str) -> list[Token]:
        """One token by its id or its value, or all of a member's."""
        which = which.strip().lower()
        with self._store.change(OPERATOR):
            known, now = self._on_file(), self._store.now()
            live = {key: token for key, token in known.items() if not token.revoked}
            chosen = {k: t for k, t in live.items() if which in (t.id, t.name) or k == digest(which, 64)}
            if not chosen:
                names = {name for token in live.values() for name in (token.id, token.name)}
                raise NotFound.among("token or member", PREFIX + "…" if which.startswith(PREFIX) else which, names)
            self._save(known | {key: replace(token, revoked=now) for key, token in chosen.items()})
            for token in chosen.values():
                said = f"Revoked token {token.id} of {token.name}"
                self._store.event("token.revoked", OPERATOR, said, token=token.id, member=token.name)
        return list(chosen.values())

    def live(self) -> list[Token]:
        return [token for token in self._known().values() if not token.revoked]

    def authenticate(self, secret: str) -> Token:
        token = self._known().get(digest(secret.strip(), 64))
        if token is None or token.revoked:
            raise Unauthenticated("That token is unknown or revoked. `quorum token create` makes a new one.")
        return token

    def _exists(self, member: Member, known: dict[str, Token]) -> bool:
        """A private context counts too, since it outlives a list of tokens that was lost or deleted."""
        has_context = (self._store.private / CONTEXTS / member.context_file).exists()
        return has_context or any(token.member == member for token in known.values())

    def _known(self) -> dict[str, Token]:
        signature, read = files.signature(self._path), self._read
        if signature != read[0]:
            self._read = read = signature, self._on_file()
        return read[1]

    def _on_file(self) -> dict[str, Token]:
        try:
            return {key: Token(**fields) for key, fields in self._store.read_json(self._path).items()}
        except TypeError:
            raise DamagedFile(self._path, "this is not a list of tokens. Delete it, and make new ones.") from None

    def _save(self, tokens: dict[str, Token]) -> None:
        self._store.write_json(self._path, {key: asdict(token) for key, token in tokens.items()})
