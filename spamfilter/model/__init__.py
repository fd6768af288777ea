"""The stored model at work: training, corrections, and scoring with the starter."""
