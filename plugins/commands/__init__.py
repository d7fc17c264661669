"""Stand-ins for other tools' scripts."""
