"""Task files: finding, reading, checking and turning them into prompts."""
