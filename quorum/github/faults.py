"""The ways in which a request to GitHub fails, sorted by what ends them."""

from quorum.errors import QuorumError


class GitHubFault(QuorumError):
    """A request failed. The message has the cause, and the remedy if there is one."""


class Outage(GitHubFault):
    """GitHub cannot be reached or does not work. This passes by itself."""


class RateLimited(GitHubFault):
    """No request may be made with this token for `seconds`, which is 0 if GitHub did not say how long."""

    def __init__(self, seconds: float) -> None:
        super().__init__("The token has reached GitHub's rate limit. Quorum waits for as long as GitHub asks.")
        self.seconds = seconds


class CannotConnect(GitHubFault):
    """The token or the `github` extra is missing or unusable, so no request can succeed until that is mended."""


class Refused(GitHubFault):
    """GitHub refused this one request. `reason` has GitHub's own words."""

    def __init__(self, message: str, status: int, reason: str) -> None:
        super().__init__(message)
        self.status = status
        self.reason = reason
