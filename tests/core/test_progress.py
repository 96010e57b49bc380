import sys

from emosight.core import progress


def test_a_log_gets_whole_lines(monkeypatch, capsys):
    monkeypatch.setattr(progress, "SECONDS_BETWEEN_LOG_LINES", 0)
    monkeypatch.delitem(sys.modules, "ipykernel", raising=False)
    with progress.progress("Generating", 2, "texts") as bar:
        bar.update()
        bar.update()
    log = capsys.readouterr().err
    assert "\r" not in log
    assert [line.split()[2] for line in log.splitlines()][:3] == ["0/2", "1/2", "2/2"]
