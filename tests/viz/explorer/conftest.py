import pytest

from ardepth.viz.explorer import Explorer, Settings
from ardepth.viz.explorer.session import Session
from ardepth.viz.explorer.subject import from_scene


@pytest.fixture(scope="session")
def room():
    return from_scene("room", (96, 128), 0)


@pytest.fixture
def explorer(room, tmp_path):
    return Explorer(room, Settings(), tmp_path)


@pytest.fixture
def session(explorer):
    return Session(explorer)


@pytest.fixture
def at():
    """A point of a panel's data, as fractions of the figure from its lower left."""
    return lambda ax, *point: (ax.transData - ax.figure.transFigure).transform(point).tolist()
