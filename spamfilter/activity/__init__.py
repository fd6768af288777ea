"""Run records and weekly counts of the live commands, and the status report."""
