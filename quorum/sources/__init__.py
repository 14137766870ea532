"""Reading production logs and Sentry into groups of similar entries."""
