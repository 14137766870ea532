"""The operator's repositories: a checkout for each task, and its work brought back as a branch."""
