"""Tools that users write: declaring one, finding them, and calling them away from the org's event loop."""
