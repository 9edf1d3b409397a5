"""From a file, a frame or an array to a typed `Table`, with one module for each format."""
