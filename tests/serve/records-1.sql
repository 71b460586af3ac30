CREATE TABLE hostctl_schema (version TEXT NOT NULL);
CREATE TABLE hostctl_tokens (
    sha256 TEXT PRIMARY KEY, id TEXT NOT NULL UNIQUE, tenant TEXT NOT NULL, minion TEXT NOT NULL,
    issued TEXT NOT NULL, expires TEXT NOT NULL, revoked TEXT NOT NULL
);
CREATE TABLE hostctl_runs (
    tenant TEXT NOT NULL, minion TEXT NOT NULL, received TEXT NOT NULL, report TEXT NOT NULL,
    PRIMARY KEY (tenant, minion)
);
INSERT INTO hostctl_schema VALUES ('1');
INSERT INTO hostctl_tokens VALUES (
    'eb81ef3536bffe9b1d6ea6576992627e628a74a74a3c68fbc161fe696ae48bec', 'eb81ef3536bffe9b',
    'acme', 'web1', '2026-12-26T12:00:00Z', '2999-01-01T00:00:00.000Z', ''
);
INSERT INTO hostctl_runs VALUES (
    'acme', 'web1', '2026-12-26T12:00:00Z',
    '{"succeeded":true,"test":false,"states":4,"changed":2,"failed":0,"milliseconds":90,"failures":[],"error":null}'
);
