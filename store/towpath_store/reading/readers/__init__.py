"""One reader for each family of formats. They block, and are imported only in reader processes."""
