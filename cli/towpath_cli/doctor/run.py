"""Runs the checks in order, the quick ones first."""

import asyncio
from collections.abc import Iterator

from towpath import Client, TowpathError
from towpath.settings import Settings
from towpath_cli.doctor.documents import check_documents
from towpath_cli.doctor.finding import Finding
from towpath_cli.doctor.job import check_job
from towpath_cli.doctor.storage import check_storage
from towpath_cli.local_server.settings import PACKAGED_CONFIG, server_settings
from towpath_cli.options import ServerOptions
from towpath_server import ServerSettings, StartupError, load_project, running_server
from towpath_server.project.loading import prepare_process


def run_checks(server_options: ServerOptions, *, offline: bool, job: bool = False) -> Iterator[Finding]:
    """Check the setup that commands in this folder would use. With `job`, a test job comes last."""
    settings = server_settings(config=server_options.config, data_dir=server_options.data_dir)
    url = server_options.url or (None if server_options.data_dir else Settings().url)
    healthy = True
    for finding in _check_setup(settings, url, offline=offline):
        healthy &= finding.level != "problem"
        yield finding
    if job and (healthy or url):  # a server that is named has settings of its own
        yield check_job(server_options, url or running_server(settings.data_dir))
    elif job:
        yield Finding("note", "job", "The test job was not run, because of the problems above.")


def _check_setup(settings: ServerSettings, url: str | None, *, offline: bool) -> Iterator[Finding]:
    if settings.database_url and not url:
        yield Finding("note", "server", "Jobs live in a cluster, so other commands need TOWPATH_URL.")
    else:
        yield _check_server(url or running_server(settings.data_dir))
    yield from check_storage(settings)
    yield from check_documents()
    try:
        yield from _check_project(settings, offline=offline)
    except StartupError as error:
        yield Finding("problem", "config", str(error))


def _check_server(url: str | None) -> Finding:
    if url is None:
        return Finding("ok", "server", "None is running. Commands start their own.")
    try:
        with Client(url, timeout=10, retries=0) as client:
            workers = ", ".join(worker.name for worker in client.workers())
    except TowpathError as error:
        return Finding("problem", "server", str(error))
    return Finding("ok", "server", f"{url} answers. Its workers: {workers or 'none'}.")


def _check_project(settings: ServerSettings, *, offline: bool) -> Iterator[Finding]:
    project = load_project(settings.config)
    prepare_process(project)
    from towpath_cli.doctor.channels import check_channels
    from towpath_cli.doctor.graphs import check_models, check_workers, read_graph_infos
    from towpath_cli.doctor.sandbox import check_sandbox

    graph_infos = asyncio.run(read_graph_infos(project))
    name = "The packaged project" if project.path == PACKAGED_CONFIG else project.path
    yield Finding("ok", "config", f"{name} loads, with the graphs {', '.join(project.graphs)}.")
    for key in project.unsupported():
        yield Finding("note", "config", f"The key {key} has no effect on this server.")
    if not project.http.app:
        yield Finding("problem", "config", 'There is no job API. Add "http": {"app": "towpath_api.app:app"}.')
    if not graph_infos.get("supervisor"):
        yield Finding("problem", "config", "Jobs need a graph named supervisor, made with create_supervisor.")
    yield from check_models(graph_infos, offline=offline)
    yield from check_workers(graph_infos, offline=offline)
    yield from check_sandbox(graph_infos)
    yield from check_channels()
