"""What each command does, as a Python call that returns a `Result`."""
