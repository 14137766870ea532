"""Builds the parts of an open org, wires them together, and runs them on one event loop."""
