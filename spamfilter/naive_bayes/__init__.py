"""Counts to log probabilities. No I/O and no mail."""
