"""Scores, win rates, agreement, differences and bias. They are registered like any aggregator."""
