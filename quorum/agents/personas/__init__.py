"""Persona agents: a profile distilled from someone's documents, and excerpts from them."""
