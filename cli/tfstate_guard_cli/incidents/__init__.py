"""`status`, `show` and `resolve`."""
