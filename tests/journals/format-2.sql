-- The journal of format-1.sql, in format 2.
PRAGMA application_id = 1414550356;
PRAGMA user_version = 2;
BEGIN TRANSACTION;
CREATE TABLE activity (
    id TEXT PRIMARY KEY,
    updated_at REAL NOT NULL,
    rank INTEGER NOT NULL,
    sequence INTEGER NOT NULL,
    handed_out INTEGER NOT NULL,
    phase TEXT NOT NULL,
    hops INTEGER NOT NULL
) WITHOUT ROWID;
INSERT INTO "activity" VALUES('thread_ca4233n2',1.79888005732136034963e+09,14,1,0,'off',0);
INSERT INTO "activity" VALUES('thread_dqq3f5x7',1798880058.27618,19,1,0,'turn',0);
INSERT INTO "activity" VALUES('thread_eedwk6dj',1.79888005732027196886e+09,11,1,0,'off',0);
INSERT INTO "activity" VALUES('thread_kn8fehki',1.79888005732594275475e+09,15,0,0,'off',0);
INSERT INTO "activity" VALUES('thread_p2iffqpm',1.79888005731578063967e+09,7,3,2,'off',0);
INSERT INTO "activity" VALUES('thread_yptrw7jc',1.79888005729967784878e+09,1,0,0,'off',0);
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
INSERT INTO "entries" VALUES(1,'thread_dqq3f5x7','entry_dt5msmfvpqdq',1,'agent',1798880058.27618,'On it.');
INSERT INTO "entries" VALUES(2,'thread_dqq3f5x7','entry_vw9ff7cqbjak',1,'tool',1798880058.27618,'make');
INSERT INTO "entries" VALUES(3,'thread_dqq3f5x7','entry_da4h2f4wubmv',1,'tool',1798880058.27618,'rm -r build');
CREATE TABLE grants (reader TEXT, thread TEXT, PRIMARY KEY (reader, thread)) WITHOUT ROWID;
INSERT INTO "grants" VALUES('thread_yptrw7jc','thread_p2iffqpm');
CREATE TABLE last_sent (
    thread TEXT, sender TEXT, number INTEGER NOT NULL, PRIMARY KEY (thread, sender)
) WITHOUT ROWID;
INSERT INTO "last_sent" VALUES('thread_ca4233n2','thread_yptrw7jc',5);
INSERT INTO "last_sent" VALUES('thread_eedwk6dj','thread_yptrw7jc',4);
INSERT INTO "last_sent" VALUES('thread_p2iffqpm','thread_yptrw7jc',3);
CREATE TABLE mailbox (
    number INTEGER PRIMARY KEY,
    state TEXT NOT NULL,
    notify INTEGER NOT NULL,
    hops INTEGER NOT NULL,
    tries INTEGER NOT NULL,
    repeat INTEGER NOT NULL,
    route TEXT NOT NULL
, copies INTEGER NOT NULL DEFAULT 0, reply TEXT NOT NULL DEFAULT 'none', warned INTEGER NOT NULL DEFAULT 0, position INTEGER NOT NULL DEFAULT 0, offset INTEGER NOT NULL DEFAULT 0, about TEXT NOT NULL DEFAULT '', outcome TEXT NOT NULL DEFAULT '');
INSERT INTO "mailbox" VALUES(2,'delivered',0,0,1,1,'prompt',0,'none',0,2,0,'','');
INSERT INTO "mailbox" VALUES(3,'queued',1,0,0,0,'prompt',0,'none',0,3,0,'','');
INSERT INTO "mailbox" VALUES(4,'held',0,0,0,0,'prompt',0,'none',0,1,0,'','');
INSERT INTO "mailbox" VALUES(5,'queued',0,0,0,0,'prompt',0,'none',0,1,0,'','');
INSERT INTO "mailbox" VALUES(6,'delivered',0,0,1,0,'prompt',0,'none',0,1,0,'','');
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
INSERT INTO "messages" VALUES(1,'msg_q9aq3j4gi7cpkegaqgz9','thread_p2iffqpm',1,'thread_yptrw7jc',1,1.79888005731111145016e+09,3067545660,'first');
INSERT INTO "messages" VALUES(2,'msg_ettvirz9rykxthbmvwyk','thread_p2iffqpm',2,'thread_yptrw7jc',1,1.79888005731258845323e+09,3067545660,'second, with é and 😀');
INSERT INTO "messages" VALUES(3,'msg_96hpzpxej4jpdwksp4bb','thread_p2iffqpm',3,'thread_yptrw7jc',1,1.79888005731578063967e+09,3067545660,'third');
INSERT INTO "messages" VALUES(4,'msg_d6gxqtcwfxe46jdg8wt8','thread_eedwk6dj',1,'thread_yptrw7jc',1,1.79888005731800317771e+09,3067545660,'kept');
INSERT INTO "messages" VALUES(5,'msg_dn2xx8z6bcipsgg353tr','thread_ca4233n2',1,'thread_yptrw7jc',1,1.79888005732136034963e+09,3067545660,'A proposed task');
INSERT INTO "messages" VALUES(6,'msg_rv2wsc3e998w4g3kyj2f','thread_dqq3f5x7',1,'operator',1,1.79888005784334850311e+09,3067545660,'Build it');
CREATE TABLE pending (
    id TEXT NOT NULL UNIQUE,
    kind TEXT NOT NULL,
    thread TEXT NOT NULL,
    summary TEXT NOT NULL,
    detail TEXT NOT NULL,
    created_at REAL NOT NULL,
    request INTEGER NOT NULL
, offers TEXT NOT NULL DEFAULT '[]');
INSERT INTO "pending" VALUES('ask_yi2wyp','proposal','thread_ca4233n2','“Lead” proposes the fake thread “A proposed task”.','A proposed task',1.79888005732136034963e+09,0,'[]');
INSERT INTO "pending" VALUES('ask_stzn5s','permission','thread_dqq3f5x7','rm -r build','command: rm -r build',1798880058.27618,1,'["Allow", null]');
CREATE TABLE projects (id TEXT PRIMARY KEY, unattended INTEGER NOT NULL) WITHOUT ROWID;
CREATE TABLE requests (
    sender TEXT, id TEXT, fingerprint TEXT NOT NULL, result TEXT NOT NULL, PRIMARY KEY (sender, id)
) WITHOUT ROWID;
INSERT INTO "requests" VALUES('thread_yptrw7jc','r1','d4c3e102433284bdb5051defca76140028c3efbe2c1039bae111c9615f257b5d','{"accepted": true, "threadId": "thread_p2iffqpm", "messageId": "msg_q9aq3j4gi7cpkegaqgz9", "sequence": 1, "createdAt": "2027-01-02T08:54:17.311Z", "state": "queued"}');
CREATE TABLE states (thread TEXT PRIMARY KEY, state TEXT NOT NULL);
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
INSERT INTO "threads" VALUES('thread_ca4233n2','/example/project/.git','A proposed task','fake',NULL,'ask','/example/project','checkout',NULL,'thread_yptrw7jc','proposed',NULL,NULL,NULL,NULL,0,0,NULL,0,0,0,NULL,NULL,NULL,NULL,0,NULL,NULL,'',0,NULL,0,'',NULL,0,NULL,NULL);
INSERT INTO "threads" VALUES('thread_dqq3f5x7','/example/project/.git','Builder','worker',NULL,'ask','/example/project','checkout',NULL,NULL,'active',NULL,'c58841223b0c39daf54e9c216646f8737552e6ceec1e9a49b575cae0d0d66022','session-45c9ff04',NULL,0,0,NULL,0,0,1,NULL,NULL,NULL,NULL,0,NULL,NULL,'',0,NULL,0,'',NULL,0,NULL,NULL);
INSERT INTO "threads" VALUES('thread_eedwk6dj','/example/project/.git','Old','external',NULL,'ask','/example/project','checkout',NULL,NULL,'archived','stop','da7d93426a8ec3b4163aefa8fa03c94ca103351e15a74044da94dd590ef1a1ce',NULL,NULL,0,0,NULL,0,0,0,NULL,NULL,NULL,NULL,0,NULL,NULL,'',0,NULL,0,'',NULL,0,NULL,NULL);
INSERT INTO "threads" VALUES('thread_kn8fehki','/example/project/.git','Worker','fake','large','ask','/example/project','checkout',NULL,NULL,'active',NULL,NULL,NULL,NULL,0,0,NULL,0,0,0,NULL,NULL,NULL,NULL,0,NULL,NULL,'',0,NULL,0,'',NULL,0,NULL,NULL);
INSERT INTO "threads" VALUES('thread_p2iffqpm','/example/project/.git','Reader','external',NULL,'ask','/example/project','checkout',NULL,NULL,'active',NULL,'51909addbebcb3824f7e7391eabd9646c5d9ddc5ab892345b4d90499470b23e5',NULL,NULL,0,0,NULL,0,0,0,NULL,NULL,NULL,NULL,0,NULL,NULL,'',0,NULL,0,'',NULL,0,NULL,NULL);
INSERT INTO "threads" VALUES('thread_yptrw7jc','/example/project/.git','Lead','external',NULL,'ask','/example/project','checkout',NULL,NULL,'active',NULL,'2575f05400c47696975661656fb3ef75ce241a1c137edcb35d9289ce2530b59a',NULL,NULL,0,0,NULL,0,0,0,NULL,NULL,NULL,NULL,0,NULL,NULL,'',0,NULL,0,'',NULL,0,NULL,NULL);
CREATE INDEX messages_by_project ON messages (project_key);
CREATE INDEX entries_in_order ON entries (thread, sequence);
COMMIT;
