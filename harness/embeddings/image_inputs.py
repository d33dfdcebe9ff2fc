"""Converting paths, PIL images and arrays of pixels to the bytes of an image file.

Every kind of input is then hashed and decoded by the code that a sweep uses for its files.
"""

import io
import os
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from tempfile import SpooledTemporaryFile
from typing import IO, Any

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageOps
from torch import Tensor

from harness.data.image_files import UnreadableError, opened

ImageInput = str | os.PathLike[str] | bytes | IO[bytes] | Image.Image | NDArray[np.uint8]
Images = ImageInput | Tensor | Iterable[ImageInput | Tensor]
_PNG_MODES = ("1", "L", "LA", "P", "RGB", "RGBA", "I;16")


def as_list(images: Any) -> list[Any]:
    """List the images in a collection or a batch of pixels. A single image gives a list of one."""
    if isinstance(images, Tensor):
        images = _to_numpy(images)
    if isinstance(images, np.ndarray):
        return list(images) if images.ndim == 4 or images.dtype.kind in "OSU" else [images]
    if hasattr(images, "columns"):  # Iterating over a table would give its columns' names.
        raise ValueError("pass the table's column of images, not the whole table")
    if isinstance(images, str | bytes | bytearray | io.IOBase) or not isinstance(images, Iterable):
        return [images]
    return [_to_numpy(image) if isinstance(image, Tensor) else image for image in images]


def _to_numpy(tensor: Tensor) -> NDArray[Any]:
    # NumPy has no bfloat16.
    return (tensor.float() if tensor.is_floating_point() else tensor).numpy(force=True)


def file_content(image: ImageInput) -> bytes:
    """Return an image as the bytes of a file. Raise UnreadableError if that is impossible."""
    try:
        match image:
            case bytes() | bytearray():
                return bytes(image)
            case str() | os.PathLike():
                return _read(Path(os.path.expanduser(image)))  # noqa: PTH111 (allows any ~name)
            case io.BufferedIOBase() | SpooledTemporaryFile():  # such as an uploaded file
                return bytes(image.read())
            case Image.Image():
                return _encode(image)
            case np.ndarray():
                return _encode(_from_pixels(image))
    except OSError as error:
        raise UnreadableError(error.strerror or str(error)) from None
    except ValueError as error:  # such as a closed or empty PIL image
        raise UnreadableError(str(error)) from None
    raise UnreadableError(
        f"its type is {type(image).__name__}; pass a path, bytes, a PIL image or a uint8 array"
    )


def _read(path: Path) -> bytes:
    if path.exists() and not path.is_file():  # Reading a device or a pipe might never end.
        raise UnreadableError(
            "it is a folder; pass the files in it" if path.is_dir() else "not a regular file"
        )
    with opened(path):  # Check the size and the header, before reading what may be any file.
        return path.read_bytes()


def _from_pixels(pixels: NDArray[Any]) -> Image.Image:
    has_channels = pixels.ndim == 3 and pixels.shape[2] in (1, 3, 4)
    if pixels.dtype != np.uint8 or not (pixels.ndim == 2 or has_channels) or not pixels.size:
        raise UnreadableError(
            "pixels should be uint8 with the shape (height, width) or (height, width, 1, 3 or 4), "
            f"not {pixels.dtype} with the shape {pixels.shape}"
        )
    return Image.fromarray(pixels[..., 0] if pixels.shape[2:] == (1,) else pixels)


def _encode(image: Image.Image) -> bytes:
    """Save an image without loss, keeping its transparency and bit depth for `decode` to treat."""
    image.load()
    with suppress(Exception):  # Corrupt EXIF data is ignored, as it is in a file.
        image = ImageOps.exif_transpose(image)
    file = io.BytesIO()
    if image.mode in _PNG_MODES:
        image.save(file, "PNG", compress_level=1)
    elif image.mode.startswith(("I", "F")):
        image.save(file, "TIFF", compression="raw")
    else:
        return _encode(image.convert("RGBA" if image.has_transparency_data else "RGB"))
    return file.getvalue()
