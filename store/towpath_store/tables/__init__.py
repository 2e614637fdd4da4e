"""Maps: their items, their stored answers, and the table that is built from both."""
