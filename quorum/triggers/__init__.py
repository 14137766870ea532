"""Triggers: work that starts on a timetable, for a new file, or from a webhook."""
