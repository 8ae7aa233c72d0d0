"""From the tables of each format to those of the next."""

import sqlite3

# Step n makes format n + 2. A released step never changes.
_STEPS = [
    """
    ALTER TABLE segments ADD recording TEXT;
    ALTER TABLE segments ADD start REAL;
    ALTER TABLE segments ADD finish REAL;
    ALTER TABLE segments ADD seconds REAL;
    ALTER TABLE segments ADD heard REAL;
    ALTER TABLE segments ADD audio BLOB;
    ALTER TABLE segments ADD copy_of INTEGER;
    UPDATE segments SET heard = added, recording = CASE WHEN path IS NOT NULL THEN key END;
    CREATE INDEX segments_by_audio ON segments (audio) WHERE audio IS NOT NULL;
    CREATE INDEX segments_by_path ON segments (path) WHERE path IS NOT NULL;
    CREATE TABLE space (name TEXT PRIMARY KEY, shape TEXT NOT NULL, data BLOB NOT NULL);
    CREATE TABLE files (path TEXT PRIMARY KEY, key TEXT NOT NULL, stamp TEXT NOT NULL, audio BLOB NOT NULL);
    CREATE INDEX files_by_audio ON files (audio);
    CREATE TABLE actions (id INTEGER PRIMARY KEY AUTOINCREMENT, description TEXT NOT NULL);
    CREATE TABLE undo_segments (
        action INTEGER, id INTEGER, speaker INTEGER, voice INTEGER, confirmed INTEGER, PRIMARY KEY (action, id));
    CREATE TABLE undo_speakers (action INTEGER, id INTEGER, name TEXT, PRIMARY KEY (action, id));
    CREATE TABLE answers (action INTEGER, speaker INTEGER NOT NULL, other INTEGER NOT NULL)
    """,
    # What earlier formats confirmed was one speaker, apart from every other such. Names say the second by themselves.
    """
    ALTER TABLE segments ADD system TEXT;
    ALTER TABLE segments ADD talkgroup INTEGER;
    ALTER TABLE segments ADD unit INTEGER;
    ALTER TABLE segments ADD side TEXT;
    ALTER TABLE segments ADD anchor INTEGER NOT NULL DEFAULT 0;
    UPDATE segments SET anchor = confirmed;
    ALTER TABLE undo_segments ADD anchor INTEGER;
    UPDATE undo_segments SET anchor = confirmed;
    ALTER TABLE actions ADD undone INTEGER NOT NULL DEFAULT 0;
    CREATE TABLE constraints (first INTEGER NOT NULL, second INTEGER NOT NULL, same INTEGER NOT NULL, action INTEGER);
    CREATE TEMP TABLE firsts AS SELECT speaker, name, min(segments.id) AS first FROM segments
        JOIN speakers ON speakers.id = speaker WHERE confirmed GROUP BY speaker;
    INSERT INTO constraints SELECT first, id, 1, NULL FROM segments JOIN firsts USING (speaker)
        WHERE confirmed AND id != first;
    INSERT INTO constraints SELECT a.first, b.first, 0, NULL FROM firsts a JOIN firsts b ON a.first < b.first
        WHERE a.name IS NULL OR b.name IS NULL;
    DROP TABLE firsts;
    DROP TABLE answers;
    CREATE TABLE events (
        seq INTEGER PRIMARY KEY AUTOINCREMENT, event TEXT NOT NULL, segment INTEGER, key TEXT, speaker INTEGER,
        previous INTEGER, name TEXT, suggestion TEXT, details TEXT NOT NULL DEFAULT '{}');
    CREATE INDEX events_by_segment ON events (segment) WHERE segment IS NOT NULL;
    INSERT INTO events (event, segment, key, speaker, details) SELECT 'label', id, key, speaker, json_object(
        'path', path, 'start', start, 'end', finish, 'time', heard, 'confidence', round(confidence, 4))
        FROM segments ORDER BY id;
    INSERT INTO events (event, speaker, name) SELECT 'name', id, name FROM speakers WHERE name IS NOT NULL
    """,
    # The turns of a recording were known only by their keys, and the clips that listen saved by their paths.
    # A transcript was taken for a sidecar, and must be met again.
    # What was learnt of the vectors' space does not hold under a profile, nor does release 0.2's scale.
    """
    DELETE FROM space WHERE name = 'wccn';
    INSERT INTO settings SELECT 'scale', json_extract(value, '$.scale') FROM settings WHERE name = 'calibration'
        AND json_extract(value, '$.scale') IS NOT NULL AND json_extract(value, '$.caution') IS NULL;
    DELETE FROM settings WHERE name = 'calibration';
    ALTER TABLE segments ADD channel TEXT;
    ALTER TABLE segments ADD is_turn INTEGER NOT NULL DEFAULT 0;
    ALTER TABLE segments ADD is_saved INTEGER NOT NULL DEFAULT 0;
    ALTER TABLE segments ADD in_result INTEGER NOT NULL DEFAULT 0;
    ALTER TABLE segments ADD given TEXT;
    ALTER TABLE segments ADD audited TEXT;
    ALTER TABLE segments ADD second_voice REAL;
    CREATE INDEX segments_by_time ON segments (heard);
    UPDATE segments SET channel = 1 + substr(side, instr(side, '=') + 1) WHERE side IS NOT NULL;
    UPDATE segments SET is_turn = 1 WHERE talkgroup IS NULL AND recording IS NOT NULL AND recording NOT IN (
        SELECT recording FROM segments WHERE recording IS NOT NULL AND key NOT GLOB '*@*.[0-9][0-9]-*.[0-9][0-9]*');
    UPDATE segments SET is_saved = 1
        WHERE path GLOB '*.clips/????-??-??/[0-9][0-9][0-9][0-9][0-9][0-9]-[0-9][0-9][0-9]*.wav';
    CREATE INDEX segments_by_recording ON segments (recording) WHERE recording IS NOT NULL;
    CREATE INDEX segments_by_call ON segments (talkgroup, heard) WHERE talkgroup IS NOT NULL;
    CREATE TABLE transcripts (
        recording TEXT, ending TEXT, signature TEXT NOT NULL, content TEXT NOT NULL, turns TEXT NOT NULL,
        PRIMARY KEY (recording, ending));
    ALTER TABLE files ADD length REAL;
    DELETE FROM files WHERE path LIKE '%.json' AND audio NOT IN (
        SELECT audio FROM segments WHERE talkgroup IS NOT NULL AND audio IS NOT NULL);
    ALTER TABLE undo_segments ADD audited TEXT;
    CREATE TABLE undo_words (
        action INTEGER, recording TEXT, ending TEXT, turns TEXT NOT NULL, PRIMARY KEY (action, recording, ending));
    CREATE TABLE shelf AS SELECT * FROM segments WHERE 0;
    CREATE TABLE forgotten_stretches (digest BLOB NOT NULL, side TEXT, start REAL NOT NULL, finish REAL NOT NULL);
    CREATE TABLE exports (
        id INTEGER PRIMARY KEY AUTOINCREMENT, form TEXT NOT NULL, path TEXT NOT NULL, source TEXT,
        options TEXT NOT NULL, keeper TEXT, revision INTEGER, UNIQUE (form, path));
    CREATE TABLE export_files (
        export INTEGER, name TEXT, digest BLOB, PRIMARY KEY (export, name, digest)) WITHOUT ROWID
    """,
]


def migrate(database: sqlite3.Connection, version: int) -> None:
    """Within the caller's transaction."""
    for step in _STEPS[version - 1 :]:
        for statement in step.split(";"):
            database.execute(statement)
