"""The ledger of what records show: the person's messages and rules, commands, files and running work."""
