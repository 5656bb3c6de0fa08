"""What any deployment needs, without CDK. Nothing here is public."""
