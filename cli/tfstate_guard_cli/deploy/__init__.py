"""`deploy`, `remove`, `module` and `probe-role`."""
