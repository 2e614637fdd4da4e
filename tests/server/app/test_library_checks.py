"""The server does not start on a library whose private names no longer work."""

import pytest
from langgraph._internal import _serde
from langgraph_sdk import auth

from tests.server.app.test_starting import project_in
from towpath_common import _compat as auth_compat
from towpath_common.library_check import IncompatibleLibrary
from towpath_server import ServerSettings, StartupError, load_project
from towpath_server.app.build import build_server


async def test_a_replaced_name_that_has_moved_stops_the_start(monkeypatch, tmp_path):
    monkeypatch.delattr(_serde, "STRICT_MSGPACK_ENABLED")
    with pytest.raises(StartupError, match=r"has no STRICT_MSGPACK_ENABLED\. Install the versions"):
        async with build_server(ServerSettings(data_dir=tmp_path / "data"), load_project(project_in(tmp_path))):
            pass
    assert not (tmp_path / "data").exists()


def test_an_auth_that_keeps_its_handlers_elsewhere_is_refused(monkeypatch):
    monkeypatch.setattr(auth, "_register_handler", lambda *arguments: None)
    with pytest.raises(IncompatibleLibrary, match="handlers"):
        auth_compat.check()
