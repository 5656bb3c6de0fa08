"""From a key's versions to runs, and from each run to an assessment. It only reads."""
