"""The journal's format, and opening it."""

import sqlite3

APPLICATION_ID = int.from_bytes(b"TPST")

# `messages` and `entries` are history, and are only appended to (an entry's text may grow).
# `mailbox` has a row for each message that is open or denied, so start-up never reads history.
_TABLES = """
CREATE TABLE projects (id TEXT PRIMARY KEY, unattended INTEGER NOT NULL) WITHOUT ROWID;

CREATE TABLE threads (
    id TEXT PRIMARY KEY,
    project TEXT NOT NULL,
    title TEXT NOT NULL,
    provider TEXT NOT NULL,
    model TEXT,
    permissions TEXT NOT NULL,
    workspace TEXT NOT NULL,
    workspace_kind TEXT NOT NULL,
    base_commit TEXT,
    created_by TEXT,
    life TEXT NOT NULL,
    updated_at REAL NOT NULL,
    rank INTEGER NOT NULL,
    sequence INTEGER NOT NULL,
    handed_out INTEGER NOT NULL,
    hold TEXT,
    token_hash TEXT,
    conversation TEXT,
    last_turn TEXT,
    phase TEXT NOT NULL,
    in_slot INTEGER NOT NULL,
    can_steer INTEGER NOT NULL,
    steering TEXT NOT NULL,
    cancelling INTEGER NOT NULL,
    lacks_tools INTEGER NOT NULL,
    blocked TEXT,
    blocked_at_start INTEGER NOT NULL,
    setbacks INTEGER NOT NULL,
    resting INTEGER NOT NULL,
    hops INTEGER NOT NULL,
    worked INTEGER NOT NULL,
    terminal TEXT,
    terminal_process TEXT,
    subfolder TEXT,
    activity TEXT,
    deaf TEXT,
    heard INTEGER NOT NULL
) WITHOUT ROWID;

CREATE TABLE messages (
    number INTEGER PRIMARY KEY,
    id TEXT NOT NULL,
    thread TEXT NOT NULL,
    sequence INTEGER NOT NULL,
    sender TEXT NOT NULL,
    wake INTEGER NOT NULL,
    created_at REAL NOT NULL,
    project_key INTEGER NOT NULL,  -- A checksum of the project's path, which is too long to repeat.
    text TEXT NOT NULL,
    UNIQUE (thread, sequence)
);
CREATE INDEX messages_by_project ON messages (project_key);

CREATE TABLE mailbox (
    number INTEGER PRIMARY KEY,
    state TEXT NOT NULL,
    notify INTEGER NOT NULL,
    hops INTEGER NOT NULL,
    tries INTEGER NOT NULL,
    repeat INTEGER NOT NULL,
    route TEXT NOT NULL
);

CREATE TABLE last_sent (
    thread TEXT, sender TEXT, number INTEGER NOT NULL, PRIMARY KEY (thread, sender)
) WITHOUT ROWID;

CREATE TABLE entries (
    number INTEGER PRIMARY KEY,
    thread TEXT NOT NULL,
    id TEXT NOT NULL,
    sequence INTEGER NOT NULL,
    role TEXT NOT NULL,
    created_at REAL NOT NULL,
    text TEXT NOT NULL,
    UNIQUE (thread, id)
);
CREATE INDEX entries_in_order ON entries (thread, sequence);

CREATE TABLE pending (
    id TEXT NOT NULL UNIQUE,
    kind TEXT NOT NULL,
    thread TEXT NOT NULL,
    summary TEXT NOT NULL,
    detail TEXT NOT NULL,
    created_at REAL NOT NULL,
    question INTEGER NOT NULL
);

CREATE TABLE grants (reader TEXT, thread TEXT, PRIMARY KEY (reader, thread)) WITHOUT ROWID;

CREATE TABLE requests (
    sender TEXT, id TEXT, fingerprint TEXT NOT NULL, result TEXT NOT NULL, PRIMARY KEY (sender, id)
) WITHOUT ROWID;
"""

_FORMAT_2 = """
ALTER TABLE threads RENAME TO old_threads;
CREATE TABLE threads (
    id TEXT PRIMARY KEY,
    project TEXT NOT NULL,
    title TEXT NOT NULL,
    provider TEXT NOT NULL,
    model TEXT,
    permissions TEXT NOT NULL,
    workspace TEXT NOT NULL,
    workspace_kind TEXT NOT NULL,
    base_commit TEXT,
    created_by TEXT,
    life TEXT NOT NULL,
    hold TEXT,
    token_hash TEXT,
    conversation TEXT,
    last_turn TEXT,
    can_steer INTEGER NOT NULL,
    lacks_tools INTEGER NOT NULL,
    blocked TEXT,
    blocked_at_start INTEGER NOT NULL,
    setbacks INTEGER NOT NULL,
    worked INTEGER NOT NULL,
    terminal TEXT,
    terminal_process TEXT,
    subfolder TEXT,
    unwakeable TEXT,
    last_report INTEGER NOT NULL,
    terminal_mode TEXT,
    retry_at REAL,
    retiring TEXT NOT NULL,
    has_background INTEGER NOT NULL,
    remark TEXT,
    has_task INTEGER NOT NULL,
    wait_for TEXT NOT NULL,
    wait_until REAL,
    tokens INTEGER NOT NULL,
    cost REAL,
    context_percent REAL
) WITHOUT ROWID;
INSERT INTO threads SELECT
    id, project, title, provider, model, permissions, workspace, workspace_kind, base_commit,
    created_by, life, hold, token_hash, conversation, last_turn, can_steer, lacks_tools, blocked,
    blocked_at_start, setbacks, worked, terminal, terminal_process, subfolder, deaf, heard,
    NULL, NULL, '', 0, NULL, 0, '', NULL, 0, NULL, NULL
FROM old_threads;

-- What each message and turn changes of a thread, so that they need not rewrite all the rest.
CREATE TABLE activity (
    id TEXT PRIMARY KEY,
    updated_at REAL NOT NULL,
    rank INTEGER NOT NULL,
    sequence INTEGER NOT NULL,
    handed_out INTEGER NOT NULL,
    phase TEXT NOT NULL,
    hops INTEGER NOT NULL
) WITHOUT ROWID;
INSERT INTO activity SELECT
    id, updated_at, rank, sequence, handed_out,
    CASE
        WHEN cancelling THEN 'cancelling'
        WHEN phase = 'off' AND terminal_process IS NOT NULL
            THEN 'terminal_' || coalesce(activity, 'opened')
        ELSE phase
    END,
    hops
FROM old_threads;
DROP TABLE old_threads;

CREATE TABLE states (thread TEXT PRIMARY KEY, state TEXT NOT NULL);

ALTER TABLE pending RENAME COLUMN question TO request;
ALTER TABLE pending ADD COLUMN offers TEXT NOT NULL DEFAULT '[]';
UPDATE pending SET offers = '["Allow", null]' WHERE kind = 'permission';

ALTER TABLE mailbox ADD COLUMN copies INTEGER NOT NULL DEFAULT 0;
ALTER TABLE mailbox ADD COLUMN reply TEXT NOT NULL DEFAULT 'none';
ALTER TABLE mailbox ADD COLUMN warned INTEGER NOT NULL DEFAULT 0;
ALTER TABLE mailbox ADD COLUMN position INTEGER NOT NULL DEFAULT 0;
ALTER TABLE mailbox ADD COLUMN offset INTEGER NOT NULL DEFAULT 0;
ALTER TABLE mailbox ADD COLUMN about TEXT NOT NULL DEFAULT '';
ALTER TABLE mailbox ADD COLUMN outcome TEXT NOT NULL DEFAULT '';
UPDATE mailbox SET position = (SELECT sequence FROM messages WHERE number = mailbox.number);

-- Format 1 called denied mail failed. Only mail that really failed has used up its three tries.
UPDATE mailbox SET state = 'denied', notify = 0 WHERE state = 'failed' AND tries < 3;
"""

# Step N takes a journal from format N to N + 1. A step that has been released never changes: add
# one, and a stored journal of the new format to tests/journals/.
MIGRATIONS = [_TABLES, _FORMAT_2]

_SETTINGS = """
PRAGMA journal_mode = WAL;
PRAGMA synchronous = FULL;
PRAGMA fullfsync = ON;  -- On macOS, a plain fsync leaves the data in the drive's cache.
PRAGMA secure_delete = ON;  -- What is purged must not linger in free pages.
PRAGMA journal_size_limit = 16777216;
"""


class WrongFormat(sqlite3.DatabaseError):
    """The file is a database, but not one that this version may write to."""


class TooNew(WrongFormat):
    """A later version has written it."""


def format_version() -> int:
    return len(MIGRATIONS)


def format_of(connection: sqlite3.Connection) -> int:
    """The journal's format version, or 0 for an empty file. Writes nothing."""
    (application,) = connection.execute("PRAGMA application_id").fetchone()
    (version,) = connection.execute("PRAGMA user_version").fetchone()
    (tables,) = connection.execute("SELECT count(*) FROM sqlite_master").fetchone()
    if not tables:
        return 0
    if application != APPLICATION_ID:
        raise WrongFormat("it is another program's database")
    if version > format_version():
        raise TooNew(
            f"it has format {version}, and this Threadpost reads up to {format_version()}:"
            " upgrade Threadpost"
        )
    return int(version)


def prepare(connection: sqlite3.Connection) -> None:
    migrate(connection)
    connection.executescript(_SETTINGS)


def migrate(connection: sqlite3.Connection) -> None:
    """All the steps that it lacks, in one transaction."""
    if steps := MIGRATIONS[format_of(connection) :]:
        with connection:
            connection.executescript(
                f"BEGIN; {';'.join(steps)}; PRAGMA application_id = {APPLICATION_ID};"
                f" PRAGMA user_version = {format_version()}; COMMIT;"
            )
