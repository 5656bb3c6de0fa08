"""`fix`: find what left a state, ask the providers and the configuration, and put the state right."""
