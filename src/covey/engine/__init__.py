"""Arrays in, arrays out. Callers have validated the input, and the engine trusts it."""
