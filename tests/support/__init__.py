"""What the tests share: servers on loopback, the published data, and small helpers."""
