"""Debates: who speaks, the rounds, the ballot, the minutes and what is remembered."""
