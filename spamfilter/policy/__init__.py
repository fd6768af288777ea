"""Scores, cut-offs and sender rules to the verdicts that the live commands act on."""
