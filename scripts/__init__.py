"""Tools for working on Quorum itself."""
