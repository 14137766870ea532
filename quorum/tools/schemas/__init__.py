"""Rewrites the schema of an outside tool into one that every provider accepts.

A provider refuses a whole request for one schema that it dislikes. The rewritten schema may allow more than the
original, because the tool checks its own arguments. A schema that needs no rewriting stays exactly as it is.
"""
