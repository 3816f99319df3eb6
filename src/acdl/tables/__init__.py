"""From a table, in a file or a data frame, to typed cells. `datasets` makes samples of them."""
