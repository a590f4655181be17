"""One reader for each family of file formats. A reader of data returns a ``Table`` with samples in rows."""
