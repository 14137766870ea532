"""Coding agents as brains: programs that speak the Agent Client Protocol, and do an agent's tasks."""
