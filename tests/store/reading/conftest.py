import asyncio
import os

import pytest

from towpath_store.reading import ReaderPool, ReaderSettings


@pytest.fixture(scope="package")
def pool():
    shared = ReaderPool(ReaderSettings(tesseract=None), processes=1)
    yield shared
    asyncio.run(shared.close())


@pytest.fixture
async def ocr_pool():
    if ReaderSettings().tesseract is None and not os.environ.get("CI"):
        pytest.skip("Tesseract is not installed")
    async with ReaderPool() as started:
        yield started
