"""Turning judgments into figures."""
