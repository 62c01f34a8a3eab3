import pytest

from ardepth.viz.explorer import Explorer, Settings
from ardepth.viz.explorer.subject import from_scene


@pytest.fixture(scope="session")
def room():
    return from_scene("room", (96, 128), 0)


@pytest.fixture
def explorer(room, tmp_path):
    explorer = Explorer(room, Settings(), tmp_path)
    explorer.figure.canvas.draw()
    return explorer
