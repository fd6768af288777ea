"""Documents to feature ids to sparse count matrices."""
