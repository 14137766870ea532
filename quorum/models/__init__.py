"""Providers, prices and the budget gate."""
