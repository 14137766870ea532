"""The dashboard: pages that call `Org` and render what it returns."""
