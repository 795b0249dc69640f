"""A stand-in for a folder: links to all that is in it, beside files of our own."""

import shutil
from os.path import getmtime
from pathlib import Path


class Overlay:
    """`stand_in` holds our files already."""

    def __init__(self, real: Path, stand_in: Path) -> None:
        self._real = real
        self._stand_in = stand_in
        self._ours = {stand_in, *stand_in.rglob("*")}
        for folder in filter(Path.is_dir, self._ours):
            if (original := self._original(folder)).is_dir():
                for entry in original.iterdir():
                    if folder / entry.name not in self._ours:
                        (folder / entry.name).symlink_to(entry)

    def hand_back(self) -> None:
        """What the program has saved in the stand-in goes where it meant to save it."""
        for folder in filter(Path.is_dir, self._ours):
            for entry in folder.iterdir():
                if entry not in self._ours and not entry.is_symlink():
                    original = self._original(entry)
                    original.parent.mkdir(parents=True, exist_ok=True)
                    if entry.is_dir():
                        shutil.copytree(entry, original, symlinks=True, dirs_exist_ok=True)
                    elif not original.exists() or getmtime(original) <= getmtime(entry):
                        shutil.copy2(entry, original)

    def _original(self, path: Path) -> Path:
        return self._real / path.relative_to(self._stand_in)
