"""The guard's DynamoDB table, with one module for each kind of item."""
