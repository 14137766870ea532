"""The cycle: watching the files, choosing what runs next, and coping when it fails."""
