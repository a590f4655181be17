"""Text summaries, plots and the HTML report."""
