"""The stored format, as numbered migrations. A released migration never changes.

`{text}` compares byte by byte. `{blob}` holds JSON or msgpack. `{compact}` marks a table that is all key.
Large columns come last, so that reading the others does not load them.
"""

from collections.abc import Mapping, Sequence

from towpath_server.db import Tx
from towpath_server.errors import StartupError

_FIRST = """
CREATE TABLE assistants (
    assistant_id {text} PRIMARY KEY, graph_id {text} NOT NULL, name {text} NOT NULL, version INTEGER NOT NULL,
    created_at {text} NOT NULL, updated_at {text} NOT NULL, description {text},
    metadata {blob} NOT NULL, config {blob} NOT NULL, context {blob} NOT NULL
);
CREATE TABLE assistant_versions (
    assistant_id {text} NOT NULL, graph_id {text} NOT NULL, name {text} NOT NULL, version INTEGER NOT NULL,
    created_at {text} NOT NULL, description {text},
    metadata {blob} NOT NULL, config {blob} NOT NULL, context {blob} NOT NULL,
    PRIMARY KEY (assistant_id, version)
);
CREATE TABLE threads (
    thread_id {text} PRIMARY KEY, status {text} NOT NULL, rest_status {text} NOT NULL,
    created_at {text} NOT NULL, updated_at {text} NOT NULL, state_updated_at {text} NOT NULL,
    ttl_minutes DOUBLE PRECISION, ttl_strategy {text}, expires_at DOUBLE PRECISION,
    metadata {blob} NOT NULL, config {blob} NOT NULL, error {blob}, interrupts {blob} NOT NULL
);
CREATE INDEX threads_by_age ON threads (created_at, thread_id);
CREATE INDEX threads_by_expiry ON threads (expires_at) WHERE expires_at IS NOT NULL;
CREATE TABLE thread_values (thread_id {text} PRIMARY KEY, body {blob} NOT NULL);
CREATE TABLE thread_labels (
    label {text} NOT NULL, created_at {text} NOT NULL, thread_id {text} NOT NULL,
    PRIMARY KEY (label, created_at, thread_id)
) {compact};
CREATE TABLE runs (
    run_id {text} PRIMARY KEY, thread_id {text} NOT NULL, assistant_id {text} NOT NULL, graph_id {text} NOT NULL,
    status {text} NOT NULL, created_at {text} NOT NULL, updated_at {text} NOT NULL,
    due_at DOUBLE PRECISION NOT NULL, lane {text} NOT NULL, multitask_strategy {text} NOT NULL,
    token {text}, started_at DOUBLE PRECISION, attempts INTEGER NOT NULL DEFAULT 1,
    strikes INTEGER NOT NULL DEFAULT 0, progress {text}, cancel_action {text}, cancel_reason {text},
    idempotency_key {text}, error {blob}, hidden {blob}, owner {blob}, metadata {blob} NOT NULL, kwargs {blob} NOT NULL
);
CREATE INDEX runs_by_thread ON runs (thread_id, created_at);
CREATE INDEX runs_live ON runs (thread_id, due_at) WHERE status IN ('pending', 'running');
CREATE UNIQUE INDEX runs_one_at_a_time ON runs (thread_id) WHERE status = 'running';
CREATE UNIQUE INDEX runs_by_key ON runs (thread_id, idempotency_key) WHERE idempotency_key IS NOT NULL;
CREATE TABLE checkpoints (
    thread_id {text} NOT NULL, ns {text} NOT NULL, checkpoint_id {text} NOT NULL, parent_id {text}, run_id {text},
    hidden INTEGER NOT NULL DEFAULT 0, slots {blob} NOT NULL, metadata {blob} NOT NULL,
    kind {text} NOT NULL, body {blob} NOT NULL,
    PRIMARY KEY (thread_id, ns, checkpoint_id)
);
CREATE TABLE checkpoint_values (
    thread_id {text} NOT NULL, ns {text} NOT NULL, slot {text} NOT NULL, kind {text} NOT NULL, body {blob} NOT NULL,
    PRIMARY KEY (thread_id, ns, slot)
);
CREATE TABLE checkpoint_writes (
    thread_id {text} NOT NULL, ns {text} NOT NULL, checkpoint_id {text} NOT NULL,
    task_id {text} NOT NULL, idx INTEGER NOT NULL, task_path {text} NOT NULL, channel {text} NOT NULL,
    run_id {text}, kind {text} NOT NULL, prior_kind {text}, body {blob} NOT NULL, prior_body {blob},
    PRIMARY KEY (thread_id, ns, checkpoint_id, task_id, idx)
);
CREATE TABLE items (
    prefix {text} NOT NULL, name {text} NOT NULL, created_at {text} NOT NULL, updated_at {text} NOT NULL,
    ttl_minutes DOUBLE PRECISION, expires_at DOUBLE PRECISION, body {blob} NOT NULL,
    PRIMARY KEY (prefix, name)
);
CREATE INDEX items_by_expiry ON items (expires_at) WHERE expires_at IS NOT NULL;
CREATE TABLE item_vectors (
    prefix {text} NOT NULL, name {text} NOT NULL, vectors INTEGER NOT NULL, body {blob} NOT NULL,
    PRIMARY KEY (prefix, name)
);
CREATE TABLE crons (
    cron_id {text} PRIMARY KEY, assistant_id {text} NOT NULL, thread_id {text}, schedule {text} NOT NULL,
    timezone {text}, enabled INTEGER NOT NULL, on_run_completed {text}, end_time {text}, next_run_date {text},
    created_at {text} NOT NULL, updated_at {text} NOT NULL,
    owner {blob}, metadata {blob} NOT NULL, payload {blob} NOT NULL
);
CREATE INDEX crons_by_date ON crons (next_run_date) WHERE next_run_date IS NOT NULL;
CREATE INDEX crons_by_thread ON crons (thread_id) WHERE thread_id IS NOT NULL;
CREATE TABLE webhooks (
    run_id {text} PRIMARY KEY, url {text} NOT NULL, due_at DOUBLE PRECISION NOT NULL, tries INTEGER NOT NULL,
    body {blob} NOT NULL
);
CREATE INDEX webhooks_by_date ON webhooks (due_at)
"""

MIGRATIONS = (_FIRST,)


def refuse_newer(version: int, known: int = len(MIGRATIONS)) -> None:
    """Stop before anything is written to a store that this release does not understand."""
    if version > known:
        raise StartupError(
            f"The store has format {version}, from a newer release; this one reads up to {known}. "
            "It was left untouched. Upgrade Towpath."
        )


def migrate(tx: Tx, types: Mapping[str, str], table: str = "migrations", scripts: Sequence[str] = MIGRATIONS) -> None:
    """Apply the scripts that `table` does not list. The caller keeps other migrators out."""
    tx.run(f"CREATE TABLE IF NOT EXISTS {table} (version INTEGER PRIMARY KEY)")
    version = len(tx.all(f"SELECT version FROM {table}"))
    refuse_newer(version, len(scripts))
    for number, script in enumerate(scripts[version:], version + 1):
        for statement in script.format_map(types).split(";"):
            tx.run(statement)
        tx.run(f"INSERT INTO {table} VALUES (?)", number)
