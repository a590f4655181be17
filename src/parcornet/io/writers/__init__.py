"""Saved results and exports. Each module also reads back the format that it writes."""
