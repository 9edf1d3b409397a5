"""From a `Table` to the `Prepared` matrix, with one encoder for each kind of column."""
