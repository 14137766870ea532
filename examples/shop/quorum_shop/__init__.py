"""An example plug-in for Quorum. Its entry points are in pyproject.toml."""
