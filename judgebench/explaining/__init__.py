"""Say why answers fail: draft themes from some failures, and count them in the rest."""
