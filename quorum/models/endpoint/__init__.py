"""The gate's local endpoint, through which a brain makes its model calls.

`app` takes a request, `admission` reserves for it, and `relay` passes it to the provider and settles it.
`messages`, `chat` and `responses` hold what differs between the three APIs.
"""

from quorum.models.endpoint.app import Endpoint
from quorum.models.endpoint.caller import Caller

__all__ = ["Caller", "Endpoint"]
