"""`deploy`, `remove` and `probe-role`."""
