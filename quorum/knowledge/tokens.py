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
    """What is kept about a bearer token: its holder and its scope, but not the secret itself."""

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
    """Creates, revokes and checks bearer tokens, which are kept by hash in .quorum/tokens.json."""

    def __init__(self, store: Store) -> None:
        self._store = store
        self._path = store.private / "tokens.json"
        self._cache: tuple[files.Signature | None, dict[str, Token]] = (None, {})

    def create(self, name: str, scope: str, *, new_member: bool) -> str:
        """Make a token and return its secret, which cannot be read again later."""
        name = name.strip().lower()
        secret = PREFIX + secrets.token_hex(24)
        if scope not in _COVERS:
            raise QuorumError(f"{scope[:80]!r} is not a scope{suggestion(scope, _COVERS)}")
        if not ID.fullmatch(name):
            raise QuorumError("A member's name has up to 64 letters, digits, dots and hyphens, such as laptop-1.")
        with self._store.change(OPERATOR):
            token = Token(os.urandom(4).hex(), name, scope, self._store.now())
            known = self._load()
            if new_member and self._exists(token.member, known):
                raise Forbidden(
                    f"{name} is already a member, and a second token would open their private context. "
                    f"On the org's machine, run `quorum token create {name} --scope {scope}`."
                )
            self._save(known | {digest(secret, 64): token})
            message = f"Made token {token.id} for {name}, with scope {scope}"
            self._store.event("token.created", OPERATOR, message, token=token.id, member=name, scope=scope)
        return secret

    def revoke(self, which: str) -> list[Token]:
        """Revoke one token by its id or its secret, or all of a member's by the member's name."""
        which = which.strip().lower()
        with self._store.change(OPERATOR):
            known = self._load()
            now = self._store.now()
            live = {key: token for key, token in known.items() if not token.revoked}
            chosen = {
                key: token for key, token in live.items() if which in (token.id, token.name) or key == digest(which, 64)
            }
            if not chosen:
                names = {name for token in live.values() for name in (token.id, token.name)}
                shown = PREFIX + "…" if which.startswith(PREFIX) else which  # an error never repeats a secret
                raise NotFound.among("token or member", shown, names)
            revoked = {key: replace(token, revoked=now) for key, token in chosen.items()}
            self._save(known | revoked)
            for token in chosen.values():
                message = f"Revoked token {token.id} of {token.name}"
                self._store.event("token.revoked", OPERATOR, message, token=token.id, member=token.name)
        return list(chosen.values())

    def live(self) -> list[Token]:
        return [token for token in self._load_cached().values() if not token.revoked]

    def authenticate(self, secret: str) -> Token:
        token = self._load_cached().get(digest(secret.strip(), 64))
        if token is None or token.revoked:
            raise Unauthenticated("That token is unknown or revoked. `quorum token create` makes a new one.")
        return token

    def _exists(self, member: Member, known: dict[str, Token]) -> bool:
        """Whether the member has had a token, or has a private context, which outlives a lost or deleted token file."""
        has_context = (self._store.private / CONTEXTS / member.context_file).exists()
        return has_context or any(token.member == member for token in known.values())

    def _load_cached(self) -> dict[str, Token]:
        """Every token by its hash. The file is parsed again only when it has changed."""
        signature = files.signature(self._path)
        cached_signature, tokens = self._cache
        if signature != cached_signature:
            tokens = self._load()
            self._cache = (signature, tokens)
        return tokens

    def _load(self) -> dict[str, Token]:
        try:
            return {key: Token(**fields) for key, fields in self._store.read_json(self._path).items()}
        except TypeError:
            raise DamagedFile(self._path, "this is not a list of tokens. Delete it, and make new ones.") from None

    def _save(self, tokens: dict[str, Token]) -> None:
        self._store.write_json(self._path, {key: asdict(token) for key, token in tokens.items()})
