"""The whole history of many keys, as the guard would have judged it."""
