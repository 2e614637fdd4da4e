"""Keys and sessions that one replica begins and ends, and another is asked about."""

from concurrent.futures import ThreadPoolExecutor

import httpx
import pytest

from tests.support.cluster import cluster
from tests.support.jobs import PROJECT, Platform
from tests.support.owners import KEYS, bearer, login, open_stream
from tests.support.services import shared_services

pytestmark = pytest.mark.services


def test_a_key_and_a_session_begin_and_end_on_every_replica(model, tmp_path):
    env = model.env | {"JOURNAL": tmp_path, "TOWPATH_API_KEYS": f"root:{KEYS['root']}", "TOWPATH_ADMINS": "root"}
    with cluster(shared_services(), PROJECT, env, runners=0) as made, ThreadPoolExecutor() as pool:
        admins = [Platform(api, tmp_path, login("root")).http for api in made.apis]
        raced = list(pool.map(lambda http: http.post("/v1/keys", json={"name": "ann", "owner": "legal"}), admins * 2))
        assert sorted(answer.status_code for answer in raced) == [201, 409, 409, 409]
        [key] = [answer.json()["key"] for answer in raced if answer.is_success]
        one, other = (Platform(api, tmp_path, bearer(key)) for api in made.apis)
        job = one.plan("say hello")
        assert other.get(job)["submitted_by"] == "ann"

        def browser_on_other():
            cookie = httpx.post(f"{one.host.url}/sign-in", data={"key": key}, trust_env=False).cookies[
                "towpath_session"
            ]
            return Platform(other.host, tmp_path, {"cookie": f"towpath_session={cookie}"}).http

        leaving, staying = browser_on_other(), browser_on_other()
        with open_stream(leaving, f"/jobs/{job['id']}/events") as rest:
            leaving.post(f"{one.host.url}/sign-out", headers={"origin": one.host.url})
            assert [each.get("/jobs").status_code for each in (leaving, staying)] == [401, 200]
            assert "session has ended" in rest()

        with (
            open_stream(other.http, other.path(job, "/events")) as by_key,
            open_stream(staying, f"/jobs/{job['id']}/events") as by_cookie,
        ):
            admins[0].delete("/v1/keys/ann").raise_for_status()
            assert other.http.post("/threads/search", json={}).status_code == 401
            assert [each.get("/v1/jobs").status_code for each in (other.http, staying)] == [401, 401]
            assert "revoked" in by_key()
            assert "revoked" in by_cookie()
