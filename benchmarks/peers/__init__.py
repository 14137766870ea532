"""The same task, done without Quorum. These run as scripts, and import nothing of Quorum's."""
