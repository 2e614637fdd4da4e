"""Images, where each frame of a TIFF is a page."""

import io
from functools import partial

from PIL import Image, ImageOps

from towpath_store.reading.output import Output
from towpath_store.reading.readers.ocr import Ocr
from towpath_store.reading.result import Unreadable

FORMATS = ("PNG", "JPEG", "GIF", "WEBP", "TIFF", "BMP")
OCR_PIXELS = 5000
SMALL_PIXELS = 1500
"""Tesseract misreads letters of a screen's size, so a smaller image is doubled."""


def read_image(content: bytes, output: Output) -> None:
    image, ocr = _open(content), Ocr(output)
    image.load()  # A damaged image is called so, with or without OCR.
    if image.format != "TIFF" and getattr(image, "is_animated", False):
        output.warn("picture", "Only the first frame was read.")
    for number in range(1, _page_count(image) + 1):
        text = ocr.read(number, partial(_for_ocr, image, number))
        output.start_page(ocr=bool(text))
        if text:
            output.write(text)


def render_page(content: bytes, number: int, pixels: int) -> Image.Image:
    image = _open(content)
    if not 1 <= number <= _page_count(image):
        raise Unreadable("unsupported", f"It has no page {number}. The last is {_page_count(image)}.")
    return _frame(image, number, pixels)


def _open(content: bytes) -> Image.Image:
    try:
        return Image.open(io.BytesIO(content), formats=FORMATS)
    except Image.DecompressionBombError:
        raise Unreadable("too_large", "It has too many pixels to be read.") from None


def _page_count(image: Image.Image) -> int:
    return getattr(image, "n_frames", 1) if image.format == "TIFF" else 1


def _frame(image: Image.Image, number: int, pixels: int) -> Image.Image:
    """A frame as a viewer shows it: upright, in eight bits a channel, and on white where it is transparent."""
    image.seek(number - 1)
    frame = ImageOps.exif_transpose(image)
    if frame.mode.startswith("I"):
        frame = frame.convert("I").point(lambda value: value / 256)
    frame = frame.convert("RGBA")
    frame.thumbnail((pixels, pixels))
    return Image.alpha_composite(Image.new("RGBA", frame.size, "white"), frame).convert("RGB")


def _for_ocr(image: Image.Image, number: int) -> Image.Image:
    frame = _frame(image, number, OCR_PIXELS)
    return ImageOps.scale(frame, 2) if max(frame.size) < SMALL_PIXELS else frame
