"""Tools from the MCP servers that quorum.toml declares."""
