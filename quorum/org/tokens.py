"""`org.tokens`: bearer tokens for MCP, REST and webhooks."""

from quorum.errors import NotFound
from quorum.json_types import Json
from quorum.knowledge import tokens
from quorum.knowledge.members import Forbidden
from quorum.knowledge.tokens import Token
from quorum.org.rows import Rows
from quorum.runtime.runtime import Runtime
from quorum.settings.server import ServerSettings


class Tokens:
    """Bearer tokens for MCP, REST and webhooks."""

    def __init__(self, runtime: Runtime) -> None:
        self._runtime = runtime
        self._tokens = tokens.TokenStore(runtime.store)

    def create(self, member: str, scope: str, *, new_member: bool = False) -> str:
        """Make a token for `member`, and return its secret, which cannot be read again.

        `scope` is read, remember, operator or webhook. For webhook, `member` is the trigger that the token may fire.
        `new_member` refuses a member who exists already. A server must pass it, because a member's token opens their
        private context.
        """
        if scope == "webhook":
            hooks = self._runtime.fresh().services.webhooks.names()
            if member.strip().lower() not in hooks:
                raise NotFound.among("trigger with `webhook = true`", member, hooks)
        return self._tokens.create(member, scope, new_member=new_member)

    def list(self) -> Rows:
        """The tokens in force, each with `id`, `member`, `scope` and `created`."""
        return [_token_row(token) for token in self._tokens.live()]

    def revoke(self, which: str) -> Rows:
        """Revoke one token by its id or secret, or all of a member's, and return them. Private context stays."""
        return [_token_row(token) for token in self._tokens.revoke(which)]

    def authenticate(self, token: str) -> Token:
        """Look up a token's secret. The result has the attributes `id`, `name` (the member's) and `scope`.

        Raises `QuorumError` if the token is unknown or revoked.
        """
        return self._tokens.authenticate(token)

    def fire(self, token: str, trigger: str, body: bytes = b"") -> Json:
        """Deliver a webhook as the holder of `token`. Returns the `kind` and `id` of the work that it starts."""
        holder = self.authenticate(token)
        holder.require("webhook")
        if holder.name != trigger.lower():
            raise Forbidden(f"This token fires only the trigger {holder.name!r}.")
        return self._runtime.fresh().services.webhooks.fire(holder.name, body)

    def server(self) -> ServerSettings:
        """The `[server]` table of quorum.toml as it now stands, with attributes such as `host` and `port`."""
        if not self._runtime.run_state.active:
            self._runtime.config.reload(())
        return self._runtime.config.settings.server


def _token_row(token: Token) -> Json:
    return {"id": token.id, "member": token.name, "scope": token.scope, "created": token.created}
