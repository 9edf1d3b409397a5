"""What every layer stands on: threads, memory, temporary files, limits and errors."""
