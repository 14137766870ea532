"""`quorum doctor`: checks on an org and its surroundings, each with a remedy."""
