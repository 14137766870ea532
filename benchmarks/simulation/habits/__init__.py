"""The person's habits with files, git and the clock, played on the busy org at seeded moments."""
