"""Pictures in a few colours: the histogram, the palette, remapping, and PNG."""
