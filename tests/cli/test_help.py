import pytest
from typer.testing import CliRunner

from parcornet.cli import app


@pytest.mark.parametrize("command", ["", "fit", "compare", "report", "simulate", "evaluate"])
def test_help_shows_no_value_for_flags_and_no_braces_in_usage(command):
    output = CliRunner().invoke(app, [*command.split(), "--help"], env={"COLUMNS": "120"}).output
    (usage,) = (line for line in output.splitlines() if "Usage:" in line)
    assert "Show this message" in output
    assert "<bool>" not in output
    assert "{" not in usage
    assert ("DATA" in usage) == (command in ("fit", "compare"))
