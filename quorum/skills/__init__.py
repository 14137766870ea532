"""Skill packs in the Agent Skills format."""
