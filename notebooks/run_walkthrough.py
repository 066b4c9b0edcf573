"""Run the walkthrough without a browser: print its finding and save its chart."""

import argparse
import base64
import tempfile
from pathlib import Path

import nbformat
from nbclient import NotebookClient
from traitlets.config import Config


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("chart", nargs="?", type=Path, default="restated.png", help="a PNG file")
    chart = parser.parse_args().chart
    if chart.suffix.lower() != ".png" or not chart.parent.is_dir():
        parser.error(f"{chart} is not a .png file in an existing folder")
    notebook = nbformat.read(Path(__file__).with_name("walkthrough.ipynb"), as_version=4)
    print("Running the walkthrough...", flush=True)
    with tempfile.TemporaryDirectory() as folder:
        config = Config(KernelManager={"transport_encryption": "auto"})
        NotebookClient(notebook, config=config).execute(cwd=folder)
    tagged = {tag: cell.outputs for cell in notebook.cells for tag in cell.metadata.get("tags", ())}
    chart.write_bytes(base64.b64decode(tagged["chart"][0].data["image/png"]))
    print(f"\n{tagged['finding'][0].text}\nThe restated chart is in {chart}")


if __name__ == "__main__":
    main()
