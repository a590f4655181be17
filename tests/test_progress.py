from types import SimpleNamespace

import pytest

from parcornet import Space, progress, simulate
from parcornet.cli import console


@pytest.fixture
def clock(monkeypatch):
    clock = SimpleNamespace(now=0.0)
    monkeypatch.setattr(progress, "monotonic", lambda: clock.now)
    monkeypatch.setattr(console, "time", SimpleNamespace(monotonic=lambda: clock.now))
    return clock


def test_remaining_time_is_exact_at_constant_rate(clock):
    reports = []
    with progress.listening(lambda _, seconds_left: seconds_left is None or reports.append(clock.now + seconds_left)):
        for round_index in range(3):
            with progress.track_stage("round", remaining_ratio=2 - round_index), progress.track_stage("pass"):
                for tile in range(1, 101):
                    clock.now += 1
                    progress.report_fraction(tile / 100)
    assert reports == pytest.approx([300] * 3 * 96)


def test_command_prints_remaining_time(clock, capsys):
    with (
        console.show_progress(),
        progress.track_stage("round 1 of 2", remaining_ratio=1),
        progress.track_stage("pass"),
    ):
        for clock.now, fraction in ((20, 0.1), (21, 0.2), (45, 0.9)):
            progress.report_fraction(fraction)
    assert capsys.readouterr().err == "round 1 of 2, pass: about 6 min left\nround 1 of 2, pass: about 55 s left\n"


def test_large_fit_reports_remaining_time():
    reports = []
    with progress.listening(lambda what, seconds_left: seconds_left is None or reports.append(what)):
        Space(1.9, n_jobs=1).fit(simulate("hub", 21_000, 10, seed=0).data)
    assert "alpha 1.9, round 1 of 3, correlating all pairs" in reports
