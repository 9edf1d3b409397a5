"""The command. Each module parses its options, calls a job and prints."""
