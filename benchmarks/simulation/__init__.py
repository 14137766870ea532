"""A busy org, the ways to break it, and the checks on what is left. See docs/durability.md."""
