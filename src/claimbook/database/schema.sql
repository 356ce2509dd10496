-- Generated from tables.py (c635377b414fa07cc7e86292044f375d) by `python -m claimbook.database.schema`.
BEGIN;
CREATE TABLE dependency_fields ( name VARCHAR NOT NULL, PRIMARY KEY (name) );
CREATE TABLE files ( path VARCHAR NOT NULL, stamp VARCHAR NOT NULL, digest VARCHAR NOT NULL, PRIMARY KEY (path) ) WITHOUT ROWID;
CREATE TABLE manuscript_problems ( number INTEGER NOT NULL, path VARCHAR NOT NULL, line INTEGER NOT NULL, severity VARCHAR NOT NULL, message VARCHAR NOT NULL, derived BOOLEAN NOT NULL, PRIMARY KEY (number) );
CREATE TABLE manuscript_ties ( path VARCHAR NOT NULL, start INTEGER NOT NULL, line INTEGER NOT NULL, kind VARCHAR NOT NULL, target VARCHAR NOT NULL, text VARCHAR NOT NULL, status VARCHAR NOT NULL, PRIMARY KEY (path, start) ) WITHOUT ROWID;
CREATE TABLE manuscripts ( path VARCHAR NOT NULL, stamp VARCHAR NOT NULL, digest VARCHAR NOT NULL, revision VARCHAR NOT NULL, includes JSON NOT NULL, PRIMARY KEY (path) );
CREATE TABLE meta ( "key" VARCHAR NOT NULL, value VARCHAR NOT NULL, PRIMARY KEY ("key") );
CREATE TABLE wording_upgrades ( claim VARCHAR NOT NULL, old_wording VARCHAR NOT NULL, wording VARCHAR NOT NULL, PRIMARY KEY (claim, old_wording) );
CREATE TABLE audits ( path VARCHAR NOT NULL, check_id VARCHAR NOT NULL, started VARCHAR NOT NULL, status VARCHAR NOT NULL, reason VARCHAR NOT NULL, mutant_count INTEGER NOT NULL, killed_count INTEGER NOT NULL, crashed_count INTEGER NOT NULL, available_count INTEGER NOT NULL, survivors JSON NOT NULL, is_current BOOLEAN NOT NULL, state VARCHAR NOT NULL, input_list VARCHAR NOT NULL, inputs JSON NOT NULL, PRIMARY KEY (path), FOREIGN KEY(path) REFERENCES files (path) ON DELETE CASCADE );
CREATE TABLE checks ( id VARCHAR NOT NULL, path VARCHAR NOT NULL, line INTEGER NOT NULL, end_line INTEGER NOT NULL, doc VARCHAR NOT NULL, declared JSON NOT NULL, state VARCHAR, reason VARCHAR, run VARCHAR, PRIMARY KEY (id), FOREIGN KEY(path) REFERENCES files (path) ON DELETE CASCADE );
CREATE TABLE confirmations ( claim VARCHAR NOT NULL, wording VARCHAR NOT NULL, path VARCHAR NOT NULL, PRIMARY KEY (claim, wording, path), FOREIGN KEY(path) REFERENCES files (path) ON DELETE CASCADE );
CREATE TABLE entries ( id VARCHAR NOT NULL, kind VARCHAR NOT NULL, position VARCHAR NOT NULL, path VARCHAR NOT NULL, digest VARCHAR NOT NULL, status VARCHAR NOT NULL, date VARCHAR NOT NULL, title VARCHAR NOT NULL, is_private BOOLEAN NOT NULL, retired VARCHAR NOT NULL, PRIMARY KEY (id), FOREIGN KEY(path) REFERENCES files (path) ON DELETE CASCADE );
CREATE TABLE problems ( number INTEGER NOT NULL, path VARCHAR NOT NULL, line INTEGER NOT NULL, severity VARCHAR NOT NULL, message VARCHAR NOT NULL, derived BOOLEAN NOT NULL, PRIMARY KEY (number), FOREIGN KEY(path) REFERENCES files (path) ON DELETE CASCADE );
CREATE TABLE runs ( path VARCHAR NOT NULL, check_id VARCHAR NOT NULL, started VARCHAR NOT NULL, seed VARCHAR NOT NULL, seconds FLOAT NOT NULL, volatile VARCHAR NOT NULL, state VARCHAR NOT NULL, input_list VARCHAR NOT NULL, claims JSON NOT NULL, inputs JSON NOT NULL, outputs JSON NOT NULL, summary JSON NOT NULL, PRIMARY KEY (path), FOREIGN KEY(path) REFERENCES files (path) ON DELETE CASCADE );
CREATE TABLE acceptances ( entry VARCHAR NOT NULL, address VARCHAR NOT NULL, cause VARCHAR NOT NULL, PRIMARY KEY (entry, address), FOREIGN KEY(entry) REFERENCES entries (id) ON DELETE CASCADE );
CREATE TABLE aliases ( name VARCHAR NOT NULL, entry VARCHAR NOT NULL, PRIMARY KEY (name, entry), FOREIGN KEY(entry) REFERENCES entries (id) ON DELETE CASCADE ) WITHOUT ROWID;
CREATE TABLE anchor_links ( entry VARCHAR NOT NULL, target VARCHAR NOT NULL, anchor VARCHAR NOT NULL, line INTEGER NOT NULL, PRIMARY KEY (entry, target, anchor, line), FOREIGN KEY(entry) REFERENCES entries (id) ON DELETE CASCADE );
CREATE TABLE bodies ( number INTEGER NOT NULL PRIMARY KEY AUTOINCREMENT, entry VARCHAR NOT NULL, title VARCHAR NOT NULL, fields JSON NOT NULL, fields_html JSON NOT NULL, headings JSON NOT NULL, tables JSON NOT NULL, html VARCHAR NOT NULL, text VARCHAR NOT NULL, UNIQUE (entry), FOREIGN KEY(entry) REFERENCES entries (id) ON DELETE CASCADE );
CREATE TABLE check_code ( check_id VARCHAR NOT NULL, code VARCHAR NOT NULL, PRIMARY KEY (check_id, code), FOREIGN KEY(check_id) REFERENCES checks (id) ON DELETE CASCADE ) WITHOUT ROWID;
CREATE TABLE claims ( id VARCHAR NOT NULL, entry VARCHAR NOT NULL, "row" VARCHAR NOT NULL, line INTEGER NOT NULL, verdict VARCHAR NOT NULL, reason VARCHAR NOT NULL, regimes JSON NOT NULL, basis VARCHAR, explanation VARCHAR NOT NULL, wording VARCHAR NOT NULL, confirmed_wording VARCHAR, text VARCHAR NOT NULL, strength VARCHAR NOT NULL, support VARCHAR NOT NULL, text_html VARCHAR NOT NULL, strength_html VARCHAR NOT NULL, support_html VARCHAR NOT NULL, PRIMARY KEY (id), FOREIGN KEY(entry) REFERENCES entries (id) ON DELETE CASCADE );
CREATE TABLE file_links ( entry VARCHAR NOT NULL, path VARCHAR NOT NULL, is_image BOOLEAN NOT NULL, line INTEGER NOT NULL, PRIMARY KEY (entry, path, is_image, line), FOREIGN KEY(entry) REFERENCES entries (id) ON DELETE CASCADE );
CREATE TABLE findings ( run VARCHAR NOT NULL, regime VARCHAR NOT NULL, number INTEGER NOT NULL, name VARCHAR NOT NULL, kind VARCHAR NOT NULL, verdict VARCHAR, estimate FLOAT, low FLOAT, high FLOAT, target_low FLOAT, target_high FLOAT, draws INTEGER, level FLOAT, method VARCHAR NOT NULL, approximate BOOLEAN NOT NULL, note VARCHAR NOT NULL, basis VARCHAR, claim VARCHAR NOT NULL, seed_count INTEGER, holds_count INTEGER, fails_count INTEGER, range_low FLOAT, range_high FLOAT, data JSON NOT NULL, PRIMARY KEY (run, regime, number), FOREIGN KEY(run) REFERENCES runs (path) ON DELETE CASCADE );
CREATE TABLE links ( source VARCHAR NOT NULL, field VARCHAR NOT NULL, written VARCHAR NOT NULL, "row" VARCHAR NOT NULL, target VARCHAR NOT NULL, line INTEGER NOT NULL, PRIMARY KEY (source, field, written, "row"), FOREIGN KEY(source) REFERENCES entries (id) ON DELETE CASCADE ) WITHOUT ROWID;
CREATE TABLE notes ( entry VARCHAR NOT NULL, anchor VARCHAR NOT NULL, date VARCHAR NOT NULL, title VARCHAR NOT NULL, PRIMARY KEY (entry, anchor), FOREIGN KEY(entry) REFERENCES entries (id) ON DELETE CASCADE );
CREATE TABLE outcomes ( run VARCHAR NOT NULL, regime VARCHAR NOT NULL, number INTEGER NOT NULL, verdict VARCHAR NOT NULL, reason VARCHAR NOT NULL, line INTEGER NOT NULL, seconds FLOAT NOT NULL, output VARCHAR NOT NULL, PRIMARY KEY (run, regime), FOREIGN KEY(run) REFERENCES runs (path) ON DELETE CASCADE );
CREATE TABLE quotes ( entry VARCHAR NOT NULL, number INTEGER NOT NULL, line INTEGER NOT NULL, text VARCHAR NOT NULL, target VARCHAR NOT NULL, tolerance VARCHAR NOT NULL, kind VARCHAR NOT NULL, status VARCHAR, reason VARCHAR, check_id VARCHAR, run VARCHAR, regime VARCHAR, name VARCHAR, estimate FLOAT, low FLOAT, high FLOAT, PRIMARY KEY (entry, number), FOREIGN KEY(entry) REFERENCES entries (id) ON DELETE CASCADE );
CREATE TABLE results ( check_id VARCHAR NOT NULL, regime VARCHAR NOT NULL, number INTEGER NOT NULL, verdict VARCHAR NOT NULL, reason VARCHAR NOT NULL, run VARCHAR NOT NULL, basis VARCHAR, explanation VARCHAR NOT NULL, PRIMARY KEY (check_id, regime), FOREIGN KEY(check_id) REFERENCES checks (id) ON DELETE CASCADE );
CREATE TABLE risks ( entry VARCHAR NOT NULL, step VARCHAR NOT NULL, root VARCHAR NOT NULL, cause VARCHAR NOT NULL, PRIMARY KEY (entry), FOREIGN KEY(entry) REFERENCES entries (id) ON DELETE CASCADE );
CREATE TABLE tags ( entry VARCHAR NOT NULL, tag VARCHAR NOT NULL, PRIMARY KEY (entry, tag), FOREIGN KEY(entry) REFERENCES entries (id) ON DELETE CASCADE ) WITHOUT ROWID;
CREATE TABLE claim_checks ( claim VARCHAR NOT NULL, check_id VARCHAR NOT NULL, PRIMARY KEY (claim, check_id), FOREIGN KEY(claim) REFERENCES claims (id) ON DELETE CASCADE, FOREIGN KEY(check_id) REFERENCES checks (id) ON DELETE CASCADE );
CREATE TABLE claim_results ( claim VARCHAR NOT NULL, check_id VARCHAR NOT NULL, regime VARCHAR NOT NULL, number INTEGER NOT NULL, verdict VARCHAR NOT NULL, reason VARCHAR NOT NULL, run VARCHAR NOT NULL, basis VARCHAR, explanation VARCHAR NOT NULL, PRIMARY KEY (claim, check_id, regime), FOREIGN KEY(claim) REFERENCES claims (id) ON DELETE CASCADE, FOREIGN KEY(check_id) REFERENCES checks (id) ON DELETE CASCADE );
CREATE INDEX evaluated_claims ON claims (confirmed_wording) WHERE confirmed_wording IS NOT NULL;
CREATE INDEX ix_aliases_entry ON aliases (entry);
CREATE INDEX ix_audits_check_id ON audits (check_id);
CREATE INDEX ix_check_code_code ON check_code (code);
CREATE INDEX ix_checks_path ON checks (path);
CREATE INDEX ix_claim_checks_check_id ON claim_checks (check_id);
CREATE INDEX ix_claim_results_check_id ON claim_results (check_id);
CREATE INDEX ix_claims_entry ON claims (entry);
CREATE INDEX ix_claims_verdict ON claims (verdict);
CREATE INDEX ix_confirmations_path ON confirmations (path);
CREATE INDEX ix_entries_kind ON entries (kind);
CREATE INDEX ix_entries_path ON entries (path);
CREATE INDEX ix_entries_position ON entries (position);
CREATE INDEX ix_file_links_path ON file_links (path);
CREATE INDEX ix_links_target ON links (target);
CREATE INDEX ix_manuscript_problems_path ON manuscript_problems (path);
CREATE INDEX ix_problems_path ON problems (path);
CREATE INDEX ix_runs_input_list ON runs (input_list);
CREATE INDEX ix_runs_state ON runs (state);
CREATE INDEX ix_tags_tag ON tags (tag);
CREATE INDEX links_to_former_ids ON links (written) WHERE written != target;
CREATE INDEX links_to_rows ON links ("row") WHERE row != '';
CREATE INDEX retired_entries ON entries (retired) WHERE retired != '';
CREATE INDEX runs_of_checks ON runs (check_id, started);
CREATE INDEX typed_links ON links (field) WHERE field != 'cites';

CREATE VIEW dependencies (entry, field, target, row, source, line) AS
    SELECT source, field, target, row, source, line FROM links
    WHERE field != 'cites' AND field IN (SELECT name FROM dependency_fields)
    UNION ALL
    SELECT target, 'answered_by', source, '', source, line FROM links
    WHERE field != 'cites' AND field = 'answers' AND target IN (SELECT id FROM entries WHERE kind = 'QUESTION');
CREATE VIEW answers (question, answer) AS
    SELECT target, source FROM links CROSS JOIN entries ON id = source
    WHERE field != 'cites' AND field = 'answers' AND retired = '';
CREATE VIEW questions (id, state) AS
    SELECT id, CASE
        WHEN lower(status) NOT IN ('', 'open') THEN status
        WHEN EXISTS (SELECT 1 FROM answers WHERE question = entries.id) THEN 'Answered'
        ELSE 'Open' END
    FROM entries WHERE kind = 'QUESTION';
CREATE VIEW open_questions AS SELECT entries.* FROM questions JOIN entries USING (id) WHERE state = 'Open';
CREATE VIEW current_audits AS SELECT * FROM audits WHERE is_current;
CREATE VIRTUAL TABLE full_text USING fts5(
    entry, title, text, content=bodies, content_rowid=number, tokenize='unicode61 remove_diacritics 2'
);
-- Gathering 16 MB before each write, rather than 1 MB, nearly halves the time of a first search.
INSERT INTO full_text (full_text, rank) VALUES ('hashsize', 16000000);
CREATE TRIGGER delete_full_text AFTER DELETE ON bodies
WHEN old.number <= (SELECT CAST(value AS INTEGER) FROM meta WHERE key = 'indexed') BEGIN
    INSERT INTO full_text (full_text, rowid, entry, title, text)
    VALUES ('delete', old.number, old.entry, old.title, old.text);
END;
COMMIT;
