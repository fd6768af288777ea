"""The model file's tables. A file is migrated to the latest format when it is first written."""

from spamfilter._support.sqlite import Schema

APPLICATION_ID = 0x53504D46  # "SPMF"
_MIGRATIONS = (
    (
        "CREATE TABLE blobs (id INTEGER PRIMARY KEY, data BLOB NOT NULL)",
        "CREATE TABLE remembered (blob INTEGER PRIMARY KEY, digest UNIQUE, class, rivals)",
        "CREATE INDEX by_staleness ON remembered (class, rivals)",
        "CREATE INDEX by_age ON remembered (class)",
    ),
    (
        "DROP TABLE IF EXISTS lessons",
        "CREATE TABLE calls (number INTEGER PRIMARY KEY, time, via, messages, held, undone,"
        " journal)",
        "CREATE TABLE corrections (digest, displaced_by, features, UNIQUE (displaced_by, digest))",
    ),
    (
        "ALTER TABLE calls ADD COLUMN journal_width DEFAULT 5",
        "CREATE TABLE marks (sender, digest, call)",
        "CREATE INDEX by_sender ON marks (sender)",
    ),
)
SCHEMA = Schema(APPLICATION_ID, _MIGRATIONS)
FORMAT = len(_MIGRATIONS)
