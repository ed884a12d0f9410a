"""Many files at once: finding them, naming their results, and keeping a record of those."""
