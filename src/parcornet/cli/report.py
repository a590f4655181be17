"""parcornet report"""

from parcornet.cli.arguments import ResultDirectory
from parcornet.cli.console import handle_errors, print_message


def report(directory: ResultDirectory) -> None:
    """Rebuild report.html from a saved result."""
    with handle_errors():
        from parcornet.results.loading import rebuild_report

        rebuild_report(directory)
        print_message(f"Wrote {directory / 'report.html'}")
