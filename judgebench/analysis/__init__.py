"""Stored judgments, and the analyses that take them. Nothing here makes a call."""
