"""The guard on a local imitation of AWS."""
