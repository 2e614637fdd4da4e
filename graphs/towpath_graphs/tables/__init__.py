"""Maps: one question for each file or row, answered in batches and put together as a table."""
