"""What people see in a browser: the report, and the page for labelling."""
