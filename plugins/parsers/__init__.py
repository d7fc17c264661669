"""Reading results out of replies."""
