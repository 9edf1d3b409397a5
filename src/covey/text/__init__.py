"""Text as numbers with no pretrained model, and the words that tell groups of texts apart."""
