import pytest

from ardepth.jobs.outputs import write_json, write_together
from ardepth.runtime.atomic import atomic_write, remove_leftovers


def test_a_failure_in_one_file_leaves_all_as_they_were(tmp_path):
    def fail(path):
        path.write_text("half")
        raise OSError(28, "No space left on device")

    (tmp_path / "a.json").write_text("old")
    paths = {"a": tmp_path / "a.json", "b": tmp_path / "b.txt"}
    with pytest.raises(OSError, match=r"^\S*b.txt: cannot be written: No space"):
        write_together(paths, {"a": lambda path: write_json(path, {"x": 1}), "b": fail})
    assert [file.name for file in tmp_path.iterdir()] == ["a.json"] and paths[
        "a"
    ].read_text() == "old"


def test_links_and_permissions_stay(tmp_path):
    (tmp_path / "real").touch(0o600)
    (tmp_path / "link.txt").symlink_to("real")
    with atomic_write(tmp_path / "link.txt") as temporary:
        assert temporary.suffix == ".txt"
        temporary.write_text("new")
    assert (tmp_path / "real").read_text() == "new"
    assert (tmp_path / "real").stat().st_mode & 0o777 == 0o600


def test_only_the_given_files_leftovers_are_removed(tmp_path):
    with atomic_write(tmp_path / "b.npy") as other:
        other.touch()
        other.with_name(other.name.replace("b.npy", "a.npy")).touch()
        remove_leftovers([tmp_path / "a.npy"])
    assert [file.name for file in tmp_path.iterdir()] == ["b.npy"]


def test_a_live_temporary_file_is_no_leftover(tmp_path):
    for end in ("npy", "lock"):  # of a process that was killed
        (tmp_path / f".a.npy.0123abcd.partial.{end}").touch()
    with atomic_write(tmp_path / "a.npy") as live:
        live.write_text("new")
        remove_leftovers([tmp_path / "a.npy"])
    assert {file.name: file.read_text() for file in tmp_path.iterdir()} == {"a.npy": "new"}
