import pytest

from towpath_common.env_file import read_env_file

pytestmark = pytest.mark.unit


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_file_reads_the_same_however_it_was_saved(tmp_path, encoding):
    (path := tmp_path / ".env").write_bytes("NAME=Zoë\r\nBARE\r\nEMPTY=\r\n".encode(encoding))
    assert read_env_file(path) == {"NAME": "Zoë", "EMPTY": ""}
