"""The tfstate-guard command. Its Python modules are not public."""
