"""Each member's private context, the team's reviewed knowledge, and the tools that serve both."""
