"""Write public samples of three domains of Digits-five as `<domain>/<digit>/<image>` folders.

    python -m scripts.collect_digits MNIST_5K.csv.gz MNIST_M_FOLDER ZIP.test OUTPUT

reports/README.md says where the three inputs come from. Only MNIST-M's test part is taken, because
its training part contains recoloured copies of the MNIST images.
"""

import shutil
import sys
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from PIL import Image


def _new_path(folder: Path, digit: int | str, name: str) -> Path:
    (folder / str(digit)).mkdir(parents=True, exist_ok=True)
    return folder / str(digit) / name


def _write(folder: Path, images: NDArray[np.float64], digits: NDArray[np.float64]) -> None:
    for row, (image, digit) in enumerate(zip(images, digits, strict=True)):
        path = _new_path(folder, int(digit), f"{row:05}.png")
        Image.fromarray(image.round().astype(np.uint8)).save(path)


def main(mnist: Path, mnist_m: Path, usps: Path, output: Path) -> None:
    rows = np.loadtxt(mnist, delimiter=",")
    _write(output / "mnist", rows[:, :-1].reshape(-1, 28, 28), rows[:, -1])
    rows = np.loadtxt(usps, skiprows=2)  # The first two lines give the table's size.
    _write(output / "usps", 127.5 * (rows[:, :-1].reshape(-1, 16, 16) + 1), rows[:, -1] - 1)
    for line in (mnist_m / "mnist_m_test_labels.txt").read_text().splitlines():
        name, digit = line.split()
        shutil.copy(mnist_m / "mnist_m_test" / name, _new_path(output / "mnist_m", digit, name))


if __name__ == "__main__":
    main(*map(Path, sys.argv[1:]))
