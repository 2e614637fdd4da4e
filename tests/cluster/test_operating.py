"""Setting a cluster up, dividing its work, and moving into it."""

import sys

import psycopg
import pytest

from tests.support.cluster import cluster
from tests.support.hosts import Host, free_port
from tests.support.jobs import PROJECT, Platform, platform
from tests.support.services import shared_services

pytestmark = pytest.mark.services


def towpath(folder, *args, **env):
    """The exit code and the message."""
    command = Host([sys.executable, "-m", "towpath_cli", *args], port=0, folder=folder, env=env)
    command.log_path.unlink(missing_ok=True)
    command.start(wait=False)
    code = command.process.wait(180)
    assert "Traceback" not in command.log
    return code, " ".join(command.log.split())


def test_a_store_moves_whole_and_its_tasks_wait_for_a_runner_of_their_graph(model, tmp_path):
    settings = shared_services().new_cluster()
    migrate = ("migrate", "--data-dir", tmp_path / "data")
    with platform(model, data_dir=tmp_path / "data", env={"JOURNAL": tmp_path}) as before:
        done, cut = before.step(), before.step()
        finished = before.finished(before.plan("say kept", inputs={"运河.txt": "a\0b"}))
        asking, going = before.plan("ask Go on?"), before.plan(f"log {done}\nwait {cut}\nsay moved")
        (request,) = before.asking(asking)
        cut.begun()
        before.parked(going)
        assert "already uses the data folder" in towpath(tmp_path, *migrate, **settings)[1]
        finished = before.get(finished)
    assert towpath(tmp_path, *migrate, **settings)[0] == 0
    assert "There is no store" in towpath(tmp_path, *migrate, **settings)[1]
    (tmp_path / "data/towpath.moved.db").rename(tmp_path / "data/towpath.db")
    assert "holds data already" in towpath(tmp_path, *migrate, **settings)[1]

    env = model.env | settings | {"JOURNAL": tmp_path}
    with cluster(shared_services(), PROJECT, env, apis=0, runners=0) as moved:
        after = Platform(moved.add_api(), tmp_path)
        supervising = moved.add_runner("--graph", "supervisor")
        moved.mend()
        assert after.get(finished) | {"url": ""} == finished | {"url": ""}
        assert after.http.get(after.path(finished, "/files/inputs/运河.txt")).content == b"a\0b"
        assert after.answer(asking, request, "yes").is_success

        fresh = after.plan("say new")
        after.until(fresh, lambda now: "no live runner serves the graph 'stub'" in str(now["tasks"]))
        assert "no live runner serves" in after.http.get(f"/jobs/{fresh['id']}").text
        assert after.http.get(f"{supervising.url}/v1/jobs").status_code == 403

        working = moved.add_runner("--graph", "stub")
        cut.open()
        assert [after.finished(job)["result"]["text"] for job in (asking, going, fresh)] == [
            "answer: yes",
            "moved",
            "new",
        ]
        assert (done.times, cut.pids[1:]) == (1, [working.pid])


def test_what_keeps_a_process_from_starting_is_named(tmp_path):
    settings = shared_services().new_cluster()
    nowhere = f"postgresql://towpath:hunter2@127.0.0.1:{free_port()}/jobs"
    with psycopg.connect(settings["TOWPATH_DATABASE_URL"]) as connection:
        connection.execute("CREATE TABLE migrations AS SELECT generate_series(1, 99) AS version")
    for args, env, cause in (
        ((), {}, "Set TOWPATH_DATABASE_URL and TOWPATH_REDIS_URL"),
        ((), settings | {"TOWPATH_DATABASE_URL": nowhere}, "Connection refused"),
        ((), settings | {"TOWPATH_DATABASE_URL": "mysql:hunter2"}, "is not like postgresql://"),
        (("--graph", "finder", "--graph", "fnider"), settings, "has no graph 'fnider'"),
        ((), settings, "from a newer release"),
    ):
        code, message = towpath(tmp_path, "runner", *args, **env)
        assert code
        assert cause in message
        assert "hunter2" not in message
