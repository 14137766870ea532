"""A runtime for a long-lived organisation of LLM agents that lives in a folder."""
