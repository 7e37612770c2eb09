"""Run notebooks and store their outputs: `python notebooks/refresh.py notebooks/*.ipynb`."""

import sys
from pathlib import Path

import nbformat
from nbclient import NotebookClient


def refresh(path):
    """Run one notebook in place, leaving out what belongs to this machine and this run."""
    notebook = nbformat.read(path, as_version=4)
    folder = {"metadata": {"path": path.parent}}
    NotebookClient(notebook, resources=folder, record_timing=False, coalesce_streams=True).execute()
    for cell in notebook.cells:
        if cell.cell_type == "code":
            cell.outputs = [output for output in cell.outputs if not is_noise(output)]
            for output in cell.outputs:
                if "image/png" in output.get("data", {}):
                    output.data["text/plain"] = "<picture>"  # in place of an object's address
    nbformat.write(notebook, path)


def is_noise(output):
    """Whether an output has nothing but Graphviz's font warnings, or a wiped progress bar."""
    if output.get("name") != "stderr":
        return False
    return all(
        line.startswith("Fontconfig") or not line.strip() for line in output.text.splitlines()
    )


if __name__ == "__main__":
    for name in sys.argv[1:]:
        refresh(Path(name))
