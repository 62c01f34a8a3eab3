from pathlib import Path

import nbformat
from nbclient import NotebookClient

TUTORIAL = Path(__file__).parents[2] / "docs" / "tutorial.ipynb"
CLAIMS = """
assert errors["default"] <= errors["paper"] < errors["response only"], errors
assert batch.ok.tolist() == [True, True, True, False]
assert np.all(np.diff(batch.response.lam[:3]) > 0), batch.response.lam
assert type(explorer.figure.canvas).__module__.startswith("ipympl")
assert "inline" in plt.get_backend(), "other plots keep their backend"
assert explorer.outcome.scores.absrel > 2 * explorer.set(lam=None).scores.absrel
"""


def test_the_tutorial_runs_and_shows_what_it_says(tmp_path, monkeypatch):
    notebook = nbformat.read(TUTORIAL, as_version=4)
    assert not any(cell.get("outputs") for cell in notebook.cells), "commit it without outputs"
    notebook.cells.append(nbformat.v4.new_code_cell(CLAIMS))
    monkeypatch.delenv("MPLBACKEND", raising=False)
    monkeypatch.setenv("IPYTHONDIR", str(tmp_path))
    NotebookClient(notebook, timeout=600, startup_timeout=300).execute()
    outputs = [output for cell in notebook.cells for output in cell.get("outputs", [])]
    kinds = [kind for output in outputs for kind in output.get("data", {})]
    assert kinds.count("image/png") == 4
    assert kinds.count("application/vnd.jupyter.widget-view+json") == 1
