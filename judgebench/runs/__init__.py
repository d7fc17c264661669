"""A run from options to results: planning, judging, storing and scoring."""
