"""From an assessment to an alert, and from the ledger to SNS."""
