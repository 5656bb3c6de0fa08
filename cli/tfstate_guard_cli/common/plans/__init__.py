"""Terraform's plans: reading one, and matching it with a state."""
