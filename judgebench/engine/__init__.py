"""Gets requests answered: cache, flow control, retries, budget and batch jobs."""
