import pytest

import towpath


@pytest.mark.parametrize(
    "name", ["Overlap", "Passage", "DocumentList", "FileList", "WorkerList", "Inputs", "JobOptions"]
)
def test_types_of_the_public_signatures_and_routes_are_exported(name):
    assert name in towpath.__all__
    assert getattr(towpath, name)
