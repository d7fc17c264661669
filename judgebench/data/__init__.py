"""Questions and answers: reading them from files and the Hub, and joining them."""
