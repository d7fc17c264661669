"""Where judges and models are reached."""
