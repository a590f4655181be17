"""Format-independent inference of a table's structure: header, row names, orientation and non-data entries."""
