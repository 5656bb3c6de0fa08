"""`restore`: choose a version, plan, show the plan, and write through the guard's own restore."""
