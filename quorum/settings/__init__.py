"""What the operator configures: quorum.toml and each agent.yaml."""

from quorum.settings.agent import Agent
from quorum.settings.config import Config
from quorum.settings.org import Settings

__all__ = ["Agent", "Config", "Settings"]
