"""From the table as given to the table that is fitted. ``pipeline.py`` lists the steps in order."""
