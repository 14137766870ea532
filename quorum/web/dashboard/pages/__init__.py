"""One module for each part of the dashboard. Each has `pages`, with its routes."""
