"""The only place that guesses: how cells that arrived as text are laid out and spelt."""
