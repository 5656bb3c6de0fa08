"""A stand-in for terraform and tofu, which guards an apply from the inside."""
