"""GitHub's REST API, and what to make of a pull request. githubkit is imported only when a request is due."""
