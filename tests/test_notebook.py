"""The tour runs in a real kernel, and shows what its text promises."""

from pathlib import Path

import nbformat
from nbclient import NotebookClient

TOUR = Path(__file__).parent.parent / "docs" / "tour.ipynb"


def test_the_tour_runs(tmp_path, monkeypatch):
    monkeypatch.delenv("MPLBACKEND", raising=False)  # so that the kernel draws inline
    notebook = nbformat.read(TOUR, as_version=4)
    nbformat.validate(notebook)
    NotebookClient(notebook, timeout=300, resources={"metadata": {"path": tmp_path}}).execute()

    cells = [cell for cell in notebook.cells if cell.cell_type == "code"]
    for cell in cells:
        if "plot." in cell.source:
            assert any("image/png" in out.get("data", {}) for out in cell.outputs), cell.source
    outputs = [output for cell in cells for output in cell.outputs]
    assert [output.text for output in outputs if output.get("name") == "stderr"] == []
    printed = "".join(output.get("text", "") for output in outputs)
    assert "w =  0.0:  ψ = -1.792  ≤  L = -1.386" in printed  # −log 6 and −log 4
    assert "lies between 1 and 6" in printed
    assert "Not verified" in outputs[-1].data["text/html"]
