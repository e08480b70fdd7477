PRAGMA user_version = 2;
CREATE TABLE facts (name TEXT PRIMARY KEY, value TEXT NOT NULL);
CREATE TABLE inbox (
    id INTEGER PRIMARY KEY, pull INTEGER NOT NULL, user_id INTEGER NOT NULL, login TEXT NOT NULL, body TEXT NOT NULL,
    written TEXT NOT NULL, handled INTEGER NOT NULL DEFAULT 0
);
CREATE TABLE requests (
    name TEXT PRIMARY KEY, pull INTEGER NOT NULL, user_id INTEGER NOT NULL, login TEXT NOT NULL, target TEXT NOT NULL,
    head TEXT NOT NULL, runner TEXT NOT NULL, job TEXT NOT NULL, accepted REAL NOT NULL, state TEXT NOT NULL,
    job_id TEXT, note TEXT NOT NULL, cancelled_by TEXT, outcome TEXT, ended REAL
);
CREATE INDEX requests_by_state ON requests (state);
CREATE TABLE outbox (
    mark TEXT PRIMARY KEY, pull INTEGER NOT NULL, body TEXT NOT NULL, request TEXT, gist TEXT, created REAL NOT NULL,
    state TEXT NOT NULL DEFAULT 'due', comment_id INTEGER, attempts INTEGER NOT NULL DEFAULT 0,
    next_try REAL NOT NULL DEFAULT 0, error TEXT
);
CREATE INDEX outbox_by_state ON outbox (state);
INSERT INTO facts VALUES ('repo', 'owner/recipes'), ('floor', '1000'), ('since', '2026-03-02T09:00:00Z'), ('etag', '');
INSERT INTO inbox VALUES (1001, 1, 7, 'reviewer', '', '2026-03-02T09:00:00Z', 1);
INSERT INTO requests VALUES ('ebmend-1-1001-1-0a1b2c3d', 1, 7, 'reviewer', 'cluster', 'aaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaa', 'slurm', '{"command": ["ebmend", "build", "--from-pr", "1@aaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaa"], "cores": 2, "seconds": 3600, "options": [], "environment": {}, "lint": ""}', 1772442001, 'finished', '41', 'FAILED', NULL, 'failed', 1772442900);
INSERT INTO requests VALUES ('ebmend-1-1001-2-0a1b2c3d', 1, 7, 'reviewer', 'cluster', 'aaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaa', 'slurm', '{"command": ["ebmend", "build", "--from-pr", "1@aaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaa"], "cores": 2, "seconds": 3600, "options": [], "environment": {}, "lint": ""}', 1772442002, 'running', '42', 'node1', NULL, NULL, NULL);
INSERT INTO outbox VALUES ('<!-- ebmend:bot-job request=ebmend-1-1001-1-0a1b2c3d -->', 1, 'Status: finished', 'ebmend-1-1001-1-0a1b2c3d', NULL, 1772442003, 'due', 1002, 1, 1772442901, 'HTTP 500');
ALTER TABLE inbox ADD COLUMN edited INTEGER NOT NULL DEFAULT 0;
