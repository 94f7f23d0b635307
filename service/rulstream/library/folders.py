"""Writes a bundle's folder."""

from collections.abc import Mapping
from contextlib import ExitStack
from pathlib import Path

from rulstream.errors import CannotStart
from rulstream.model.bundle import MANIFEST_FILE
from rulstream.whole_file import whole_file

# Every graph that a release has put in a bundle. Other files in the folder are the user's.
GRAPH_FILES = ("model.onnx", "unguarded.onnx", "encoder.onnx", "head.onnx")


def check_free(folder: Path, overwrite: bool) -> None:
    taken = [name for name in (MANIFEST_FILE, *GRAPH_FILES) if (folder / name).exists()]
    if taken and not overwrite:
        raise CannotStart(f"{folder} holds {taken[0]}: choose another folder, or add --overwrite")


def write_bundle(folder: Path, files: Mapping[str, bytes], overwrite: bool) -> None:
    check_free(folder, overwrite)
    folder.mkdir(parents=True, exist_ok=True)
    # No file replaces an old one until all are written, so a full disk leaves the old bundle.
    with ExitStack() as written:
        for name in sorted(files, key=lambda name: name != MANIFEST_FILE):
            file = written.enter_context(whole_file(folder / name))
            file.write(files[name])
            file.flush()
    for name in set(GRAPH_FILES) - files.keys():
        (folder / name).unlink(missing_ok=True)
