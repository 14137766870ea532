"""Goals, plans, tasks, review and requests."""
