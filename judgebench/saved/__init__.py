"""The run folder, and other tools' judgment files."""
