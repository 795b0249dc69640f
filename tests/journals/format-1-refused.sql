-- A journal of format 1 with mail that is failed, denied, held and queued. Never change this file.
PRAGMA application_id = 1414550356;
PRAGMA user_version = 1;
BEGIN TRANSACTION;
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
INSERT INTO "entries" VALUES(1,'thread_cu7tdupb','entry_g2m9czxh49x5',1,'hub',1.79890021674328899389e+09,'Its turn ended in an error.
It broke');
INSERT INTO "entries" VALUES(2,'thread_cu7tdupb','entry_9yjs2jkc8zrn',1,'hub',1.79890021765658211705e+09,'Its turn ended in an error.
It broke');
INSERT INTO "entries" VALUES(3,'thread_cu7tdupb','entry_ama78z2fc6f5',1,'hub',1.79890021900862431521e+09,'Its turn ended in an error.
It broke');
INSERT INTO "entries" VALUES(4,'thread_cu7tdupb','entry_jbajvy92nyud',1,'hub',1.79890021900862431521e+09,'Gave up after 3 tries. `threadpost release` tries again.');
CREATE TABLE grants (reader TEXT, thread TEXT, PRIMARY KEY (reader, thread)) WITHOUT ROWID;
CREATE TABLE last_sent (
    thread TEXT, sender TEXT, number INTEGER NOT NULL, PRIMARY KEY (thread, sender)
) WITHOUT ROWID;
INSERT INTO "last_sent" VALUES('thread_cu7tdupb','thread_iaqpyf6v',5);
INSERT INTO "last_sent" VALUES('thread_v5k5rsi2','thread_iaqpyf6v',7);
INSERT INTO "last_sent" VALUES('thread_vgs2fjem','thread_iaqpyf6v',6);
CREATE TABLE mailbox (
    number INTEGER PRIMARY KEY,
    state TEXT NOT NULL,
    notify INTEGER NOT NULL,
    hops INTEGER NOT NULL,
    tries INTEGER NOT NULL,
    repeat INTEGER NOT NULL,
    route TEXT NOT NULL
);
INSERT INTO "mailbox" VALUES(1,'failed',0,0,3,1,'prompt');
INSERT INTO "mailbox" VALUES(2,'queued',0,1,0,0,'prompt');
INSERT INTO "mailbox" VALUES(3,'failed',0,0,0,0,'prompt');
INSERT INTO "mailbox" VALUES(4,'queued',0,0,0,0,'prompt');
INSERT INTO "mailbox" VALUES(5,'held',0,0,0,0,'prompt');
INSERT INTO "mailbox" VALUES(6,'queued',0,0,0,0,'prompt');
INSERT INTO "mailbox" VALUES(7,'failed',0,0,0,0,'prompt');
INSERT INTO "mailbox" VALUES(8,'queued',0,0,0,0,'prompt');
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
INSERT INTO "messages" VALUES(1,'msg_u5kiyjx8669m4dtccnwq','thread_cu7tdupb',1,'thread_iaqpyf6v',1,1.7989002167284154892e+09,167600824,'failed');
INSERT INTO "messages" VALUES(2,'msg_ag4s7uqspwnic2ck9z93','thread_iaqpyf6v',1,'hub',1,1.79890021900862431521e+09,167600824,'Thread **Worker** (`thread_cu7tdupb`) did not handle your message msg_u5kiyjx8669m4dtccnwq: its turn failed 3 times. The operator can release the mail for another try.');
INSERT INTO "messages" VALUES(3,'msg_skey85mghp55nxt52rhv','thread_cu7tdupb',2,'thread_iaqpyf6v',1,1.79890021902431941026e+09,167600824,'denied');
INSERT INTO "messages" VALUES(4,'msg_kguictf283j9nk6gcnbq','thread_iaqpyf6v',2,'hub',1,1.79890021902819108963e+09,167600824,'Thread **Worker** (`thread_cu7tdupb`) did not handle your message msg_skey85mghp55nxt52rhv: the operator declined it.');
INSERT INTO "messages" VALUES(5,'msg_fey2bmeigctca2fige3c','thread_cu7tdupb',3,'thread_iaqpyf6v',1,1.7989002190321729183e+09,167600824,'held');
INSERT INTO "messages" VALUES(6,'msg_ghqwmtmv46xmax5ppazh','thread_vgs2fjem',1,'thread_iaqpyf6v',0,1798900219.05219,167600824,'queued');
INSERT INTO "messages" VALUES(7,'msg_9cf8mktbzmpgzeyhga5b','thread_v5k5rsi2',1,'thread_iaqpyf6v',1,1.79890021905788397788e+09,167600824,'declined');
INSERT INTO "messages" VALUES(8,'msg_nzs82cy9awg67pvt9y29','thread_iaqpyf6v',3,'hub',1,1.79890021906062984465e+09,167600824,'Thread **declined** (`thread_v5k5rsi2`) was declined by the operator.');
CREATE TABLE pending (
    id TEXT NOT NULL UNIQUE,
    kind TEXT NOT NULL,
    thread TEXT NOT NULL,
    summary TEXT NOT NULL,
    detail TEXT NOT NULL,
    created_at REAL NOT NULL,
    question INTEGER NOT NULL
);
INSERT INTO "pending" VALUES('ask_ntdbnn','held','thread_cu7tdupb','The operator stopped it. Its mail is held until they release it.','',1.79890021902880740166e+09,0);
CREATE TABLE projects (id TEXT PRIMARY KEY, unattended INTEGER NOT NULL) WITHOUT ROWID;
INSERT INTO "projects" VALUES('/example/project',0);
CREATE TABLE requests (
    sender TEXT, id TEXT, fingerprint TEXT NOT NULL, result TEXT NOT NULL, PRIMARY KEY (sender, id)
) WITHOUT ROWID;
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
INSERT INTO "threads" VALUES('thread_cu7tdupb','/example/project','Worker','fake',NULL,'ask','/example/project','folder',NULL,NULL,'active',1.7989002190321729183e+09,16,3,0,'stop',NULL,NULL,'failed','off',0,0,'closed',0,0,NULL,0,0,0,1,0,NULL,NULL,NULL,NULL,NULL,0);
INSERT INTO "threads" VALUES('thread_iaqpyf6v','/example/project','Lead','external',NULL,'ask','/example/project','folder',NULL,NULL,'active',1.79890021906062984465e+09,24,3,0,NULL,NULL,NULL,NULL,'off',0,0,'closed',0,0,NULL,0,0,0,0,0,NULL,NULL,NULL,NULL,NULL,0);
INSERT INTO "threads" VALUES('thread_v5k5rsi2','/example/project','declined','fake',NULL,'ask','/example/project','folder',NULL,'thread_iaqpyf6v','declined',1.79890021906062984465e+09,23,1,0,NULL,NULL,NULL,NULL,'off',0,0,'closed',0,0,NULL,0,0,0,0,0,NULL,NULL,NULL,NULL,NULL,0);
INSERT INTO "threads" VALUES('thread_vgs2fjem','/example/project','Sleeper','fake',NULL,'ask','/example/project','folder',NULL,NULL,'active',1798900219.05219,18,1,0,NULL,NULL,NULL,NULL,'off',0,0,'closed',0,0,NULL,0,0,0,0,0,NULL,NULL,NULL,NULL,NULL,0);
CREATE INDEX messages_by_project ON messages (project_key);
CREATE INDEX entries_in_order ON entries (thread, sequence);
COMMIT;
