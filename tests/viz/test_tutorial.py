from pathlib import Path

import nbformat
from jupyter_core.utils import run_sync
from nbclient import NotebookClient

TUTORIAL = Path(__file__).parents[2] / "docs" / "tutorial.ipynb"
WIDGET = "application/vnd.jupyter.widget-view+json"
SHARE_CODE = "from ardepth.runtime.cache import enable_compilation_cache as on; on()"
CLAIMS = """
assert errors["default"] <= errors["paper"] < errors["response only"], errors
assert batch.ok.tolist() == [True, True, True, False]
assert np.all(np.diff(batch.response.lam[:3]) > 0), batch.response.lam
assert "inline" in plt.get_backend(), "other plots keep their backend"
"""


async def use_the_explorer(kernel, widget):
    """Sends what its page sends for a button, then changes the view from a cell."""

    async def shown():
        while True:
            data = (await kernel.get_iopub_msg(timeout=300))["content"].get("data", {})
            if data.get("method") == "custom":
                assert data["content"]["figure"].startswith("data:image/jpeg")
                return {name: value for name, value, _ in data["content"]["scores"]}["AbsRel"]

    data = {"method": "custom", "content": [["button", "fit"]]}
    message = kernel.session.msg("comm_msg", {"comm_id": widget["model_id"], "data": data})
    kernel.shell_channel.send(message)
    fitted = float(await shown())
    kernel.execute("explorer.set(lam=1)")
    assert float(await shown()) > 2 * fitted


def test_the_tutorial_runs_and_shows_what_it_says(tmp_path, monkeypatch):
    notebook = nbformat.read(TUTORIAL, as_version=4)
    assert not any(cell.get("outputs") for cell in notebook.cells), "commit it without outputs"
    notebook.cells.insert(0, nbformat.v4.new_code_cell(SHARE_CODE))
    notebook.cells.append(nbformat.v4.new_code_cell(CLAIMS))
    monkeypatch.delenv("MPLBACKEND", raising=False)
    monkeypatch.setenv("IPYTHONDIR", str(tmp_path))
    client = NotebookClient(notebook, timeout=600, startup_timeout=300)
    with client.setup_kernel():
        for index, cell in enumerate(notebook.cells):
            client.execute_cell(cell, index)
        run_sync(use_the_explorer)(client.kc, notebook.cells[-2].outputs[-1].data[WIDGET])
    outputs = [output for cell in notebook.cells for output in cell.get("outputs", [])]
    kinds = [kind for output in outputs for kind in output.get("data", {})]
    assert kinds.count("image/png") == 4
    assert kinds.count(WIDGET) == 1
