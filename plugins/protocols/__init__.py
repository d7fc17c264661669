"""Ways of judging a case."""
