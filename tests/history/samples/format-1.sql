-- A history of format 1. Later releases must still read it, so it is never written anew.
PRAGMA application_id = 1700949348;
PRAGMA user_version = 1;
BEGIN TRANSACTION;
CREATE TABLE blobs (id INTEGER PRIMARY KEY, digest BLOB NOT NULL UNIQUE, data BLOB NOT NULL);
INSERT INTO "blobs" VALUES(1,X'4C2532C3A58FF42CAACB619F4A6754D2',X'785EE3CA2FC9482DE22AE102000E4802B5');
INSERT INTO "blobs" VALUES(2,X'5EC1F7E700F37C3D0B2981D04855FC34',X'785ED3D30300008C005D');
INSERT INTO "blobs" VALUES(3,X'41A0401E587A708305C7280E46FB6AD6',X'785E2B294A4C4E55C84F5328010014F10399');
INSERT INTO "blobs" VALUES(4,X'98C9DF336C4713DC985E8FB26849F03B',X'785ED32B060000D100A2');
CREATE TABLE runs (
        id INTEGER PRIMARY KEY, key TEXT NOT NULL UNIQUE, recipe TEXT NOT NULL, content TEXT NOT NULL,
        host TEXT NOT NULL, started TEXT NOT NULL, status TEXT NOT NULL, details TEXT NOT NULL);
INSERT INTO "runs" VALUES(1,'key0','demo-1.0.eb','content','node1','2026-03-02T00:00:00+00:00','failed','{"facts": {"os": "Example Linux 9.4"}, "totals": {"tests": 2, "passed": 1, "failed": 1, "errors": 0, "skipped": 0, "flaky": 0, "runs": 2, "files": 0, "suites": 1, "seconds": 0.0}, "causes": [], "failed_step": null, "seconds": null, "source": null, "has_files": true, "unnamed": {}, "dead": []}');
INSERT INTO "runs" VALUES(2,'key1','demo-1.0.eb','content','node1','2026-03-02T00:01:00+00:00','success','{"facts": {"os": "Example Linux 9.4"}, "totals": {"tests": 2, "passed": 1, "failed": 0, "errors": 0, "skipped": 1, "flaky": 0, "runs": 2, "files": 0, "suites": 1, "seconds": 0.0}, "causes": [], "failed_step": null, "seconds": null, "source": null, "has_files": true, "unnamed": {}, "dead": []}');
INSERT INTO "runs" VALUES(3,'key2','demo-1.0.eb','content','node1','2026-03-02T00:02:00+00:00','success','{"facts": {"os": "Example Linux 9.4"}, "totals": {"tests": 2, "passed": 2, "failed": 0, "errors": 0, "skipped": 0, "flaky": 0, "runs": 2, "files": 0, "suites": 1, "seconds": 0.0}, "causes": [], "failed_step": null, "seconds": null, "source": null, "has_files": true, "unnamed": {}, "dead": []}');
CREATE TABLE suites (
        run INTEGER NOT NULL REFERENCES runs ON DELETE CASCADE, prefix TEXT NOT NULL,
        names INTEGER NOT NULL REFERENCES blobs, skips INTEGER NOT NULL REFERENCES blobs,
        PRIMARY KEY (run, prefix)) WITHOUT ROWID;
INSERT INTO "suites" VALUES(1,'test_x.py::',1,2);
INSERT INTO "suites" VALUES(2,'test_x.py::',1,4);
INSERT INTO "suites" VALUES(3,'test_x.py::',1,2);
CREATE TABLE troubles (
        run INTEGER NOT NULL REFERENCES runs ON DELETE CASCADE, prefix TEXT NOT NULL, name TEXT NOT NULL,
        state TEXT NOT NULL, kind TEXT, headline TEXT, rerun TEXT, trace INTEGER REFERENCES blobs,
        PRIMARY KEY (run, prefix, name)) WITHOUT ROWID;
INSERT INTO "troubles" VALUES(1,'test_x.py::','t','failed','test','t is wrong',NULL,3);
COMMIT;
