import queue

from ardepth.runtime import waiting


def test_a_long_wait_is_told_once_while_it_lasts_and_a_short_one_never(monkeypatch):
    lines = queue.Queue()
    notices = waiting.Notices()
    with notices.shown_by(lines.put):
        monkeypatch.setattr(waiting, "PATIENCE", 1000)
        with notices("Short"):
            pass
        monkeypatch.setattr(waiting, "PATIENCE", 0.01)
        with notices("Long"), notices("Long"):
            assert lines.get(timeout=60) == "Long..."
    assert lines.empty()
