"""The crash checks of a task that a coding agent does."""
