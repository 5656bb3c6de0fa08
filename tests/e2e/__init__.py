"""A package, so that its fixtures end before another folder's test empties the cloud."""
