"""An agent at work: its prompt, inbox, task sessions and the turn loop."""
