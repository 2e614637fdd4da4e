import pytest
from pydantic import ValidationError

from towpath import Client
from towpath.settings import ApiSettings, ClientSettings, ModelSettings, SandboxSettings, Settings, WebSettings

pytestmark = pytest.mark.unit


@pytest.mark.parametrize("in_file", [False, True])
@pytest.mark.parametrize(
    ("name", "reader", "other"),
    [("max_files", ApiSettings, ModelSettings), ("model_limits", ModelSettings, ApiSettings)],
)
def test_a_bad_setting_stops_only_the_part_that_reads_it(monkeypatch, tmp_path, in_file, name, reader, other):
    monkeypatch.chdir(tmp_path)
    if in_file:
        (tmp_path / ".env").write_text(f"TOWPATH_{name.upper()}=lots")
    else:
        monkeypatch.setenv(f"TOWPATH_{name.upper()}", "lots")
    with Client("http://127.0.0.1:1") as client:
        assert client.url == "http://127.0.0.1:1"
    assert name not in other().model_dump()
    with pytest.raises(ValidationError, match=name):
        reader()


def test_each_setting_is_in_exactly_one_part():
    kinds = (ApiSettings, ClientSettings, ModelSettings, SandboxSettings, WebSettings)
    parts = [name for part in kinds for name in part.model_fields]
    assert sorted(parts) == sorted(Settings.model_fields)
