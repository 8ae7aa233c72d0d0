"""The tables of a state. `migration.formats` brings an earlier file to the same ones."""

FORMAT_VERSION = 4
APPLICATION_ID = 0x53504B43  # "SPKC"
SCHEMA = """
    CREATE TABLE settings (name TEXT PRIMARY KEY, value TEXT NOT NULL);
    CREATE TABLE backend (name TEXT PRIMARY KEY, shape TEXT NOT NULL, data BLOB NOT NULL);
    CREATE TABLE space (name TEXT PRIMARY KEY, shape TEXT NOT NULL, data BLOB NOT NULL);

    -- Who is who. A segment is a clip or a turn, and one speaker's turns in one recording are a track.
    CREATE TABLE speakers (id INTEGER PRIMARY KEY AUTOINCREMENT, name TEXT UNIQUE);
    CREATE TABLE segments (
        id INTEGER PRIMARY KEY AUTOINCREMENT, key TEXT NOT NULL UNIQUE, speaker INTEGER NOT NULL,
        voice INTEGER NOT NULL, first_speaker INTEGER NOT NULL, confidence REAL NOT NULL,
        confirmed INTEGER NOT NULL DEFAULT 0, added REAL NOT NULL, path TEXT, recording TEXT, start REAL, finish REAL,
        seconds REAL, heard REAL, audio BLOB, copy_of INTEGER, system TEXT, talkgroup INTEGER, unit INTEGER, side TEXT,
        anchor INTEGER NOT NULL DEFAULT 0, channel TEXT, is_turn INTEGER NOT NULL DEFAULT 0,
        is_saved INTEGER NOT NULL DEFAULT 0, in_result INTEGER NOT NULL DEFAULT 0, given TEXT, audited TEXT,
        second_voice REAL);
    CREATE INDEX segments_by_speaker ON segments (speaker);
    CREATE INDEX segments_by_audio ON segments (audio) WHERE audio IS NOT NULL;
    CREATE INDEX segments_by_path ON segments (path) WHERE path IS NOT NULL;
    CREATE INDEX segments_by_recording ON segments (recording) WHERE recording IS NOT NULL;
    CREATE INDEX segments_by_time ON segments (heard);
    CREATE INDEX segments_by_call ON segments (talkgroup, heard) WHERE talkgroup IS NOT NULL;
    CREATE TABLE vectors (id INTEGER PRIMARY KEY, vector BLOB NOT NULL, mode BLOB);
    CREATE TABLE transcripts (
        recording TEXT, ending TEXT, signature TEXT NOT NULL, content TEXT NOT NULL, turns TEXT NOT NULL,
        PRIMARY KEY (recording, ending));

    -- The files that were met, and those that gave no segment.
    CREATE TABLE files (
        path TEXT PRIMARY KEY, key TEXT NOT NULL, stamp TEXT NOT NULL, audio BLOB NOT NULL, length REAL);
    CREATE INDEX files_by_audio ON files (audio);
    CREATE TABLE skipped (key TEXT PRIMARY KEY, stamp TEXT NOT NULL, reason TEXT NOT NULL);

    -- Judgements. An action's notes hold what it replaced, or once it is undone what it made.
    CREATE TABLE actions (
        id INTEGER PRIMARY KEY AUTOINCREMENT, description TEXT NOT NULL, undone INTEGER NOT NULL DEFAULT 0);
    CREATE TABLE constraints (first INTEGER NOT NULL, second INTEGER NOT NULL, same INTEGER NOT NULL, action INTEGER);
    CREATE TABLE undo_segments (
        action INTEGER, id INTEGER, speaker INTEGER, voice INTEGER, confirmed INTEGER, anchor INTEGER, audited TEXT,
        PRIMARY KEY (action, id));
    CREATE TABLE undo_speakers (action INTEGER, id INTEGER, name TEXT, PRIMARY KEY (action, id));
    CREATE TABLE undo_words (
        action INTEGER, recording TEXT, ending TEXT, turns TEXT NOT NULL, PRIMARY KEY (action, recording, ending));
    -- Segments that undoing or redoing would bring back, such as a turn that was cut.
    CREATE TABLE shelf AS SELECT * FROM segments;
    CREATE TABLE forgotten (digest BLOB PRIMARY KEY) WITHOUT ROWID;
    CREATE TABLE forgotten_stretches (digest BLOB NOT NULL, side TEXT, start REAL NOT NULL, finish REAL NOT NULL);

    -- What has happened, for people and for programs.
    CREATE TABLE changes (
        id INTEGER PRIMARY KEY AUTOINCREMENT, time REAL NOT NULL, cause TEXT NOT NULL, key TEXT,
        old_speaker INTEGER, new_speaker INTEGER);
    CREATE TABLE events (
        seq INTEGER PRIMARY KEY AUTOINCREMENT, event TEXT NOT NULL, segment INTEGER, key TEXT, speaker INTEGER,
        previous INTEGER, name TEXT, suggestion TEXT, details TEXT NOT NULL DEFAULT '{}');
    CREATE INDEX events_by_segment ON events (segment) WHERE segment IS NOT NULL;

    -- What was written from the state. A file has two digests while it is being replaced.
    CREATE TABLE exports (
        id INTEGER PRIMARY KEY AUTOINCREMENT, form TEXT NOT NULL, path TEXT NOT NULL, source TEXT,
        options TEXT NOT NULL, keeper TEXT, revision INTEGER, UNIQUE (form, path));
    CREATE TABLE export_files (
        export INTEGER, name TEXT, digest BLOB, PRIMARY KEY (export, name, digest)) WITHOUT ROWID
"""
