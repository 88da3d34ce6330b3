"""The board's schema, as named steps. Add new ones at the end; never edit a released one.

They are in SQLite's dialect, which `postgres` translates.
"""

MIGRATIONS: dict[str, str] = {
    # Long texts come last in a table, so that reading the other columns never pages them in.
    "0001_board": """
        CREATE TABLE tasks (
            id INTEGER PRIMARY KEY AUTOINCREMENT,
            state TEXT NOT NULL,
            priority INTEGER NOT NULL,
            created_at REAL NOT NULL,
            state_at REAL NOT NULL,
            claimed_by TEXT,
            lease_until REAL,
            lapsed_claims INTEGER NOT NULL DEFAULT 0,
            agent TEXT,
            role TEXT,
            model TEXT,
            yolo INTEGER NOT NULL,
            read_only INTEGER NOT NULL,
            agent_args TEXT NOT NULL,
            base TEXT,
            issue TEXT,
            named_branch TEXT,
            branch TEXT,
            adopted INTEGER NOT NULL DEFAULT 0,
            worktree TEXT,
            git_dir TEXT,
            fork TEXT,
            snapshot TEXT,
            measured_from TEXT,
            tree TEXT,
            seen TEXT,
            files INTEGER NOT NULL DEFAULT 0,
            added INTEGER NOT NULL DEFAULT 0,
            removed INTEGER NOT NULL DEFAULT 0,
            behind INTEGER NOT NULL DEFAULT 0,
            run_id INTEGER,
            attention TEXT,
            compactions INTEGER NOT NULL DEFAULT 0,
            merge_commit TEXT,
            remedies TEXT NOT NULL DEFAULT '[]',
            input_tokens INTEGER NOT NULL DEFAULT 0,
            output_tokens INTEGER NOT NULL DEFAULT 0,
            cost REAL,
            title TEXT NOT NULL,
            labels TEXT NOT NULL,
            paths TEXT NOT NULL,
            accept TEXT NOT NULL,
            prompt TEXT NOT NULL
        );
        CREATE INDEX tasks_in_claim_order ON tasks (state, priority DESC, id);
        CREATE INDEX tasks_by_arrival ON tasks (state, state_at);
        CREATE INDEX tasks_by_worktree ON tasks (worktree) WHERE worktree IS NOT NULL;
        CREATE INDEX tasks_by_lease ON tasks (lease_until) WHERE lease_until IS NOT NULL;

        CREATE TABLE dependencies (
            task_id INTEGER NOT NULL REFERENCES tasks ON DELETE CASCADE,
            after_id INTEGER NOT NULL REFERENCES tasks,
            PRIMARY KEY (task_id, after_id)
        );
        CREATE INDEX dependencies_by_after ON dependencies (after_id);

        CREATE TABLE runs (
            id INTEGER PRIMARY KEY AUTOINCREMENT,
            task_id INTEGER NOT NULL REFERENCES tasks ON DELETE CASCADE,
            agent TEXT NOT NULL,
            host TEXT NOT NULL,
            token TEXT NOT NULL,
            started_at REAL NOT NULL,
            status TEXT NOT NULL,
            status_at REAL NOT NULL,
            reason TEXT NOT NULL DEFAULT '',
            source TEXT NOT NULL DEFAULT 'screen',
            conversation TEXT,
            transcript TEXT,
            socket TEXT,
            pane TEXT,
            pid INTEGER,
            pid_started REAL,
            used INTEGER,
            context_window INTEGER,
            window_cap INTEGER,
            own_limit INTEGER,
            compact_wanted INTEGER NOT NULL DEFAULT 0,
            turn_id INTEGER,
            ended_at REAL,
            exit_code INTEGER,
            stopped INTEGER NOT NULL DEFAULT 0,
            worked REAL NOT NULL DEFAULT 0,
            waited REAL NOT NULL DEFAULT 0,
            idled REAL NOT NULL DEFAULT 0,
            counted_at REAL,
            compactions INTEGER NOT NULL DEFAULT 0,
            remedy TEXT,
            remedy_at REAL,
            healing TEXT NOT NULL DEFAULT '',
            unfinished INTEGER NOT NULL DEFAULT 0,
            limited_until REAL,
            drift TEXT NOT NULL DEFAULT '[]',
            watch TEXT NOT NULL DEFAULT '{}',
            last_message TEXT NOT NULL DEFAULT ''
        );
        CREATE INDEX runs_by_task ON runs (task_id);
        CREATE INDEX runs_by_remedy ON runs (remedy_at) WHERE remedy_at IS NOT NULL;
        CREATE INDEX runs_by_limit ON runs (limited_until) WHERE limited_until IS NOT NULL;
        CREATE UNIQUE INDEX one_live_run ON runs (task_id) WHERE ended_at IS NULL;

        CREATE TABLE turns (
            id INTEGER PRIMARY KEY AUTOINCREMENT,
            task_id INTEGER NOT NULL REFERENCES tasks ON DELETE CASCADE,
            run_id INTEGER NOT NULL,
            started_at REAL NOT NULL,
            ended_at REAL,
            outcome TEXT,
            evidence TEXT,
            fork TEXT,
            snapshot TEXT,
            last_message TEXT NOT NULL DEFAULT '',
            prompt TEXT NOT NULL DEFAULT ''
        );
        CREATE INDEX turns_by_task ON turns (task_id);

        CREATE TABLE messages (
            id INTEGER PRIMARY KEY AUTOINCREMENT,
            task_id INTEGER NOT NULL REFERENCES tasks ON DELETE CASCADE,
            sender TEXT NOT NULL,
            purpose TEXT NOT NULL,
            state TEXT NOT NULL,
            created_at REAL NOT NULL,
            note TEXT NOT NULL DEFAULT '',
            enters INTEGER NOT NULL DEFAULT 0,
            entered_at REAL,
            shown TEXT NOT NULL DEFAULT '[]',
            text TEXT NOT NULL
        );
        CREATE INDEX messages_by_task ON messages (task_id);
        CREATE INDEX messages_by_state ON messages (state, task_id);

        CREATE TABLE operations (
            id INTEGER PRIMARY KEY AUTOINCREMENT,
            task_id INTEGER NOT NULL REFERENCES tasks ON DELETE CASCADE,
            action TEXT NOT NULL,
            actor TEXT NOT NULL,
            state TEXT NOT NULL,
            created_at REAL NOT NULL,
            facts TEXT NOT NULL
        );
        CREATE INDEX operations_by_task ON operations (task_id);
        CREATE INDEX operations_by_state ON operations (state, action, created_at);
        CREATE UNIQUE INDEX one_open_operation ON operations (task_id) WHERE state = 'open';

        CREATE TABLE landings (
            id INTEGER PRIMARY KEY AUTOINCREMENT,
            task_id INTEGER NOT NULL REFERENCES tasks ON DELETE CASCADE,
            actor TEXT NOT NULL,
            target TEXT NOT NULL,
            fork TEXT NOT NULL,
            snapshot TEXT NOT NULL,
            created_at REAL NOT NULL,
            strategy TEXT NOT NULL DEFAULT 'squash',
            lands INTEGER NOT NULL DEFAULT 1,
            publishes INTEGER NOT NULL DEFAULT 0,
            protected TEXT NOT NULL DEFAULT '[]',
            rounds INTEGER NOT NULL DEFAULT 0,
            fault TEXT,
            returned_at REAL,
            keep INTEGER NOT NULL DEFAULT 0,
            check_command TEXT,
            setup_command TEXT,
            time_limit REAL NOT NULL,
            undoes INTEGER,
            exit_code INTEGER,
            landed_as TEXT,
            result TEXT NOT NULL DEFAULT '',
            hint TEXT NOT NULL DEFAULT '',
            message TEXT NOT NULL,
            output TEXT NOT NULL DEFAULT ''
        );
        CREATE UNIQUE INDEX one_queued_landing ON landings (task_id) WHERE exit_code IS NULL;
        CREATE INDEX landings_by_task ON landings (task_id, id);
        CREATE INDEX returned_landings ON landings (task_id) WHERE returned_at IS NOT NULL;

        CREATE TABLE spending (
            id INTEGER PRIMARY KEY,
            task_id INTEGER NOT NULL REFERENCES tasks ON DELETE CASCADE,
            agent TEXT NOT NULL,
            key TEXT NOT NULL,
            at REAL NOT NULL,
            input INTEGER NOT NULL,
            output INTEGER NOT NULL,
            cost REAL,
            run_id INTEGER NOT NULL,
            cost_heard REAL
        );
        CREATE INDEX spending_by_key ON spending (task_id, agent, key);
        CREATE INDEX spending_by_time ON spending (at);

        CREATE TABLE verdicts (
            id INTEGER PRIMARY KEY AUTOINCREMENT,
            task_id INTEGER NOT NULL REFERENCES tasks ON DELETE CASCADE,
            tree TEXT NOT NULL,
            result TEXT NOT NULL,
            log TEXT,
            at REAL NOT NULL
        );
        CREATE INDEX verdicts_by_task ON verdicts (task_id, tree);

        CREATE TABLE passes (
            tree TEXT NOT NULL,
            command TEXT NOT NULL,
            flaky INTEGER NOT NULL,
            at REAL NOT NULL,
            PRIMARY KEY (tree, command)
        );

        CREATE TABLE clashes (
            task_id INTEGER NOT NULL,
            other_id INTEGER,
            inputs TEXT NOT NULL,
            files TEXT NOT NULL
        );

        CREATE TABLE comments (
            id INTEGER PRIMARY KEY AUTOINCREMENT,
            task_id INTEGER NOT NULL REFERENCES tasks ON DELETE CASCADE,
            path TEXT NOT NULL,
            line INTEGER NOT NULL,
            removed INTEGER NOT NULL,
            quote TEXT NOT NULL,
            text TEXT NOT NULL
        );
        CREATE INDEX comments_by_task ON comments (task_id);

        CREATE TABLE seen_files (
            task_id INTEGER NOT NULL REFERENCES tasks ON DELETE CASCADE,
            digest TEXT NOT NULL,
            PRIMARY KEY (task_id, digest)
        );

        CREATE TABLE pulls (
            id INTEGER PRIMARY KEY REFERENCES tasks ON DELETE CASCADE,
            remote TEXT NOT NULL,
            branch TEXT NOT NULL,
            forked INTEGER NOT NULL DEFAULT 0,
            state TEXT NOT NULL DEFAULT 'unopened',
            url TEXT,
            draft INTEGER NOT NULL DEFAULT 1,
            ci TEXT,
            review TEXT,
            comments INTEGER NOT NULL DEFAULT 0,
            trouble TEXT NOT NULL DEFAULT '',
            unstacked INTEGER NOT NULL DEFAULT 0,
            head TEXT,
            own TEXT,
            fork TEXT,
            snapshot TEXT,
            tree TEXT,
            pushing TEXT NOT NULL DEFAULT '{}',
            sent TEXT NOT NULL DEFAULT '[]'
        );

        CREATE TABLE orders (name TEXT PRIMARY KEY, value TEXT NOT NULL);

        CREATE TABLE events (
            id INTEGER PRIMARY KEY AUTOINCREMENT,
            task_id INTEGER,
            at REAL NOT NULL,
            actor TEXT NOT NULL,
            kind TEXT NOT NULL,
            text TEXT NOT NULL
        );
        CREATE INDEX events_by_task ON events (task_id, id)
    """,
    "notes_and_handoffs": """
        CREATE TABLE notes (
            id INTEGER PRIMARY KEY AUTOINCREMENT,
            scope TEXT NOT NULL,
            author TEXT NOT NULL,
            task_id INTEGER,
            confined INTEGER NOT NULL,
            created_at REAL NOT NULL,
            text TEXT NOT NULL
        );
        CREATE INDEX notes_by_scope ON notes (scope, id);

        CREATE TABLE handoffs (
            id INTEGER PRIMARY KEY REFERENCES tasks ON DELETE CASCADE,
            stated_at REAL NOT NULL DEFAULT 0,
            summary TEXT NOT NULL DEFAULT '',
            assumptions TEXT NOT NULL DEFAULT '[]',
            open_issues TEXT NOT NULL DEFAULT '[]',
            landed TEXT NOT NULL DEFAULT '{}'
        )
    """,
    "plans_and_races": """
        CREATE TABLE plans (
            id INTEGER PRIMARY KEY AUTOINCREMENT,
            digest TEXT NOT NULL,
            created_at REAL NOT NULL,
            title TEXT NOT NULL,
            source TEXT,
            planner TEXT,
            input_tokens INTEGER NOT NULL DEFAULT 0,
            output_tokens INTEGER NOT NULL DEFAULT 0,
            cost REAL,
            reported TEXT,
            cards TEXT NOT NULL,
            risk_points TEXT NOT NULL,
            account TEXT NOT NULL DEFAULT '',
            goal TEXT NOT NULL
        );
        ALTER TABLE tasks ADD COLUMN plan INTEGER REFERENCES plans;
        ALTER TABLE tasks ADD COLUMN race INTEGER;
        ALTER TABLE tasks ADD COLUMN picked INTEGER NOT NULL DEFAULT 0;
        CREATE INDEX tasks_by_plan ON tasks (plan) WHERE plan IS NOT NULL;
        CREATE INDEX tasks_by_race ON tasks (race) WHERE race IS NOT NULL;
        ALTER TABLE landings ADD COLUMN summary TEXT
    """,
    "calls_and_reviews": """
        CREATE TABLE calls (
            id INTEGER PRIMARY KEY AUTOINCREMENT,
            task_id INTEGER REFERENCES tasks ON DELETE SET NULL,
            agent TEXT NOT NULL,
            model TEXT,
            purpose TEXT NOT NULL,
            at REAL NOT NULL,
            seconds REAL NOT NULL,
            input INTEGER NOT NULL,
            output INTEGER NOT NULL,
            cost REAL,
            limited_until REAL,
            key TEXT,
            answer TEXT NOT NULL
        );
        CREATE INDEX calls_by_time ON calls (at);
        CREATE INDEX calls_by_key ON calls (key) WHERE key IS NOT NULL;
        CREATE INDEX calls_by_limit ON calls (limited_until) WHERE limited_until IS NOT NULL;

        CREATE TABLE reviews (
            id INTEGER PRIMARY KEY AUTOINCREMENT,
            task_id INTEGER NOT NULL REFERENCES tasks ON DELETE CASCADE,
            tree TEXT NOT NULL,
            fork TEXT NOT NULL,
            snapshot TEXT NOT NULL,
            asked TEXT NOT NULL,
            reviewers TEXT NOT NULL,
            quorum REAL NOT NULL,
            binding INTEGER NOT NULL,
            started_at REAL NOT NULL,
            ended_at REAL,
            rounds INTEGER NOT NULL DEFAULT 0,
            driven INTEGER NOT NULL DEFAULT 0,
            returned_at REAL,
            stop TEXT,
            overridden_by TEXT
        );
        CREATE INDEX reviews_by_task ON reviews (task_id, id);
        CREATE INDEX unfinished_reviews ON reviews (task_id) WHERE ended_at IS NULL;
        CREATE INDEX driven_reviews ON reviews (task_id) WHERE driven = 1;

        CREATE TABLE votes (
            review_id INTEGER NOT NULL REFERENCES reviews ON DELETE CASCADE,
            reviewer TEXT NOT NULL,
            verdict TEXT NOT NULL,
            cached INTEGER NOT NULL,
            reason TEXT NOT NULL,
            reported TEXT NOT NULL,
            PRIMARY KEY (review_id, reviewer)
        );

        CREATE TABLE findings (
            id INTEGER PRIMARY KEY AUTOINCREMENT,
            review_id INTEGER NOT NULL REFERENCES reviews ON DELETE CASCADE,
            number INTEGER NOT NULL,
            kind TEXT NOT NULL,
            severity TEXT NOT NULL,
            path TEXT,
            line INTEGER NOT NULL,
            dismissed INTEGER NOT NULL DEFAULT 0,
            forwarded INTEGER NOT NULL DEFAULT 0,
            reviewers TEXT NOT NULL,
            messages TEXT NOT NULL,
            disputes TEXT NOT NULL DEFAULT '[]'
        );
        CREATE INDEX findings_by_review ON findings (review_id)
    """,
    "subtasks": """
        ALTER TABLE tasks ADD COLUMN parent INTEGER REFERENCES tasks;
        ALTER TABLE tasks ADD COLUMN team TEXT;
        ALTER TABLE tasks ADD COLUMN member TEXT;
        ALTER TABLE tasks ADD COLUMN delegated INTEGER NOT NULL DEFAULT 0;
        ALTER TABLE tasks ADD COLUMN lent_until REAL;
        ALTER TABLE tasks ADD COLUMN report INTEGER;
        ALTER TABLE tasks ADD COLUMN unread INTEGER NOT NULL DEFAULT 0;
        ALTER TABLE tasks ADD COLUMN result TEXT;
        CREATE INDEX tasks_by_parent ON tasks (parent, state, report) WHERE parent IS NOT NULL;
        CREATE INDEX tasks_unreported ON tasks (state) WHERE parent IS NOT NULL AND report IS NULL;
        CREATE INDEX tasks_unread ON tasks (state) WHERE unread = 1
    """,
    "0002_threads_and_search": """
        ALTER TABLE messages ADD COLUMN peer INTEGER;
        ALTER TABLE messages ADD COLUMN label TEXT NOT NULL DEFAULT '';
        ALTER TABLE messages ADD COLUMN asks INTEGER NOT NULL DEFAULT 0;
        ALTER TABLE messages ADD COLUMN open INTEGER NOT NULL DEFAULT 0;
        ALTER TABLE messages ADD COLUMN awaited_until REAL;
        ALTER TABLE messages ADD COLUMN reply_to INTEGER;
        ALTER TABLE messages ADD COLUMN cause INTEGER;
        ALTER TABLE messages ADD COLUMN hops INTEGER NOT NULL DEFAULT 0;
        CREATE INDEX messages_by_peer ON messages (peer, task_id) WHERE peer IS NOT NULL;
        CREATE INDEX messages_by_question ON messages (reply_to) WHERE reply_to IS NOT NULL;
        CREATE INDEX open_questions ON messages (task_id) WHERE open = 1;
        CREATE INDEX messages_with_hops ON messages (task_id, peer) WHERE hops > 0;

        CREATE TABLE texts (
            id INTEGER PRIMARY KEY AUTOINCREMENT,
            task_id INTEGER,
            kind TEXT NOT NULL,
            key TEXT NOT NULL,
            at REAL NOT NULL,
            size INTEGER NOT NULL,
            UNIQUE (kind, key)
        );
        CREATE INDEX texts_by_task ON texts (task_id, kind);
        CREATE VIRTUAL TABLE text_index USING fts5 (text, tokenize = 'trigram')
    """,
    "run_history": """
        CREATE TABLE run_statuses (
            id INTEGER PRIMARY KEY,
            run_id INTEGER NOT NULL REFERENCES runs ON DELETE CASCADE,
            at REAL NOT NULL,
            status TEXT NOT NULL
        );
        CREATE INDEX run_statuses_by_run ON run_statuses (run_id);

        CREATE TABLE context_readings (
            id INTEGER PRIMARY KEY,
            run_id INTEGER NOT NULL REFERENCES runs ON DELETE CASCADE,
            at REAL NOT NULL,
            used INTEGER NOT NULL,
            context_window INTEGER
        );
        CREATE INDEX context_readings_by_run ON context_readings (run_id)
    """,
    "coders_reply": "ALTER TABLE reviews ADD COLUMN reply TEXT",
    "results_as_messages": """
        DROP INDEX tasks_unread;
        ALTER TABLE tasks DROP COLUMN unread
    """,
    "clock": """
        CREATE TABLE clock (wall REAL, awake REAL, doubted_until REAL);
        INSERT INTO clock DEFAULT VALUES
    """,
    "machines": """
        ALTER TABLE tasks ADD COLUMN machine TEXT;
        ALTER TABLE tasks ADD COLUMN pushed TEXT;
        ALTER TABLE operations ADD COLUMN machine TEXT;
        ALTER TABLE runs ADD COLUMN lost INTEGER NOT NULL DEFAULT 0;
        CREATE INDEX tasks_by_machine ON tasks (machine, state) WHERE machine IS NOT NULL;

        CREATE TABLE machines (
            name TEXT PRIMARY KEY,
            host TEXT NOT NULL,
            root TEXT NOT NULL,
            lease REAL NOT NULL,
            heard_at REAL NOT NULL,
            steady_since REAL NOT NULL,
            slots INTEGER,
            draining INTEGER NOT NULL DEFAULT 0,
            facts TEXT NOT NULL
        );

        CREATE TABLE errands (
            id INTEGER PRIMARY KEY AUTOINCREMENT,
            machine TEXT NOT NULL,
            task_id INTEGER NOT NULL,
            name TEXT NOT NULL,
            awaited_at REAL NOT NULL,
            taken INTEGER NOT NULL DEFAULT 0,
            arguments TEXT NOT NULL,
            answer TEXT
        );
        CREATE INDEX errands_by_machine ON errands (machine, taken)
    """,
    "merge_blockers": """
        ALTER TABLE tasks ADD COLUMN shareable TEXT;
        ALTER TABLE tasks ADD COLUMN blockers TEXT NOT NULL DEFAULT '[]';
        ALTER TABLE tasks ADD COLUMN left_out TEXT NOT NULL DEFAULT '[]';
        ALTER TABLE tasks ADD COLUMN included TEXT NOT NULL DEFAULT '[]';
        ALTER TABLE tasks ADD COLUMN excluded TEXT NOT NULL DEFAULT '[]';
        ALTER TABLE landings ADD COLUMN anyway INTEGER NOT NULL DEFAULT 0;
        UPDATE tasks SET shareable = snapshot
    """,
    "check_timeouts": "ALTER TABLE landings ADD COLUMN timeouts INTEGER NOT NULL DEFAULT 0",
    "commit_messages": """
        ALTER TABLE tasks ADD COLUMN title_given INTEGER NOT NULL DEFAULT 0;
        ALTER TABLE tasks ADD COLUMN commits_message TEXT NOT NULL DEFAULT '';
        ALTER TABLE tasks ADD COLUMN agent_message TEXT NOT NULL DEFAULT '';
        ALTER TABLE turns ADD COLUMN commit_message TEXT NOT NULL DEFAULT '';
        UPDATE landings SET message = '', summary = replace(summary, 'Mux-Task: ' || task_id, '')
            WHERE message LIKE '%Mux-Task: ' || task_id || '_'
    """,
    # A flag was the failed landing's result on one line, cut to 200 characters.
    "typed_flags": """
        ALTER TABLE tasks ADD COLUMN flags TEXT NOT NULL DEFAULT '[]';
        ALTER TABLE tasks ADD COLUMN failed INTEGER;
        UPDATE tasks SET failed = (
            SELECT id FROM landings WHERE exit_code > 0
            AND id = (SELECT max(id) FROM landings WHERE task_id = tasks.id)
            AND substr(
                replace(replace(replace(result, ' ', ''), '\n', ''), '\t', ''),
                1, length(replace(rtrim(attention, '…'), ' ', ''))
            ) = replace(rtrim(attention, '…'), ' ', '')
        ) WHERE attention != '';
        UPDATE tasks SET flags = '[{"landing": ' || coalesce('' || failed, 'null') || ', "text": "'
            || replace(replace(replace(replace(replace(attention,
                '\\', '\\\\'), '"', '\\"'), '\n', '\\n'), '\r', '\\r'), '\t', '\\t')
            || '", "kind": "' || CASE
            WHEN failed IS NOT NULL THEN 'landing failed'
            WHEN attention LIKE 'asks: %' THEN 'question'
            WHEN attention LIKE 'the compaction has not ended%' THEN 'compaction hung'
            WHEN attention LIKE 'a message%' THEN 'message'
            WHEN attention LIKE 'the start was interrupted%' THEN 'start interrupted'
            WHEN attention LIKE 'the start failed%' OR attention LIKE 'not started, %'
                THEN 'start failed'
            WHEN attention LIKE 'cannot finish an %' OR attention LIKE '%, after which this task %'
                OR attention LIKE 'its worktree could not be built%' THEN 'recovery'
            WHEN attention LIKE 'its last changes were never pushed%' THEN 'unpushed'
            WHEN attention LIKE 'not merged unattended%' THEN 'not merged'
            WHEN attention LIKE 'the review could not go on%' THEN 'not reviewed'
            WHEN attention LIKE 'not taken in%' THEN 'not collected'
            WHEN attention LIKE 'has conflicts in %' THEN 'conflicts'
            WHEN attention LIKE 'the review needs you%' THEN 'review stopped'
            WHEN attention LIKE 'it was closed and brought back%' THEN 'undone'
            WHEN attention LIKE 'your checkout does not follow%' THEN 'try stuck'
            WHEN attention LIKE '%, but the task has changed since: %' THEN 'pull outdated'
            WHEN attention LIKE '% was closed: `mux pr %' THEN 'pull closed'
            ELSE 'agent' END || '"}]'
        WHERE attention != '';
        ALTER TABLE tasks DROP COLUMN failed;
        ALTER TABLE tasks DROP COLUMN attention
    """,
    "landing_states": """
        ALTER TABLE landings ADD COLUMN state TEXT NOT NULL DEFAULT 'queued';
        UPDATE landings SET state = CASE
            WHEN exit_code = 0 AND lands = 0 THEN 'checked'
            WHEN exit_code = 0 THEN 'landed'
            WHEN returned_at IS NOT NULL THEN 'sent back'
            WHEN result = 'the landing was cancelled' OR result LIKE 'not landed: %'
                OR result LIKE 'task % by now' OR result LIKE 'the machine % had landed'
                THEN 'cancelled'
            ELSE 'failed' END
        WHERE exit_code IS NOT NULL;
        DROP INDEX one_queued_landing;
        DROP INDEX returned_landings;
        CREATE UNIQUE INDEX one_queued_landing ON landings (task_id) WHERE state = 'queued';
        CREATE INDEX returned_landings ON landings (task_id) WHERE state = 'sent back'
    """,
    "typed_causes": """
        ALTER TABLE runs ADD COLUMN cause TEXT;
        UPDATE runs SET cause = CASE
            WHEN reason = 'waits for its background work' THEN 'background'
            WHEN status = 'compacting' AND watch LIKE '%"reason_before": "waits for its back%'
                OR status = 'unknown' AND watch LIKE '%"idle", "waits for its back%'
                THEN 'background'
            WHEN reason LIKE 'stalled:%' THEN 'stalled'
            WHEN reason LIKE 'retries by itself: its screen shows %' THEN 'limit on screen'
            WHEN reason = 'stopped by `mux down`' THEN 'shut down' END;
        UPDATE tasks SET remedies = replace(replace(replace(replace(replace(remedies,
            '", "', '"}, "'), '"]', '"}]'),
            '"restart ', '{"action": "restart", "agent": "'),
            '"failover ', '{"action": "failover", "agent": "'),
            '"fresh ', '{"action": "fresh", "agent": "')
        WHERE remedies != '[]';
        ALTER TABLE messages ADD COLUMN note_kind TEXT;
        UPDATE messages SET note_kind = CASE note
            WHEN 'no empty input box is in sight' THEN 'no box'
            WHEN 'there is a draft in the input box' THEN 'draft' END
        WHERE state = 'queued'
    """,
    "rounds": """
        ALTER TABLE tasks ADD COLUMN rounds TEXT NOT NULL DEFAULT '{}';
        UPDATE tasks SET rounds = '{"landing": '
            || coalesce((SELECT rounds + CASE WHEN returned_at > 0 THEN 1 ELSE 0 END
                FROM landings WHERE task_id = tasks.id ORDER BY id DESC LIMIT 1), 0)
            || ', "review": '
            || coalesce((SELECT rounds + CASE WHEN returned_at > 0 THEN 1 ELSE 0 END
                FROM reviews WHERE task_id = tasks.id ORDER BY id DESC LIMIT 1), 0)
            || ', "conflict": ' || (SELECT count(*) FROM events
                WHERE task_id = tasks.id AND kind = 'sent back' AND tasks.parent IS NOT NULL)
            || '}'
        WHERE id IN (SELECT task_id FROM events WHERE kind = 'sent back')
    """,
    "kinds_of_operation": """
        ALTER TABLE operations RENAME COLUMN facts TO payload;
        ALTER TABLE operations ADD COLUMN kind TEXT NOT NULL DEFAULT '';
        UPDATE operations
            SET payload = replace(payload, '"failed": ', '"interrupted": true, "failed": ')
            WHERE payload LIKE '%"failed": "the start was interrupted"%';
        UPDATE operations SET
            payload = replace(payload, '"branched": false', '"branched": null'),
            kind = CASE
                WHEN action = 'merge' AND payload LIKE '%"into": %' THEN 'parent_merge'
                WHEN action = 'merge' AND payload LIKE '%"pull": %' THEN 'pull_merge'
                WHEN action = 'undo' AND payload LIKE '%"into": %' THEN 'parent_merge_undo'
                WHEN action = 'undo' AND payload LIKE '%"target": "%' THEN 'merge_undo'
                WHEN action = 'undo' THEN 'restore'
                WHEN action = 'adopt' THEN 'takeover'
                ELSE action
            END
    """,
    # Keep the columns of `events` as they are. An older command reads them as it ends, and would
    # report a new one as damage, in place of the notice to upgrade.
    "holdups": """
        CREATE TABLE holdups (event_id INTEGER NOT NULL UNIQUE REFERENCES events ON DELETE CASCADE)
    """,
    "typed_comments_and_drift": """
        ALTER TABLE comments ADD COLUMN is_drop_note INTEGER NOT NULL DEFAULT 0;
        ALTER TABLE comments ADD COLUMN review INTEGER;
        ALTER TABLE comments ADD COLUMN finding INTEGER;
        UPDATE comments SET is_drop_note = 1
        WHERE text = 'I took your change to this file out of the work. Leave the file as it is.';
        UPDATE comments SET review = (SELECT max(id) FROM reviews WHERE task_id = comments.task_id)
        WHERE text LIKE 'A reviewer''s finding, %';
        UPDATE comments SET finding = (
            SELECT max(number) FROM findings WHERE review_id = comments.review
            AND comments.text LIKE 'A reviewer''s finding, F' || number || ' %'
        );
        UPDATE runs SET drift = replace(replace(replace(replace(replace(drift,
            'no hook has fired, so the status comes from the screen', 'no hooks'),
            'its log cannot be read, so the use of the context may be unknown', 'no log'),
            'no hook tells when a turn begins, so the screen does', 'no start'),
            'no hook tells when a turn ends, so the log and the screen do', 'no end'),
            'no hook tells when a compaction ends, so the log does', 'no compacted')
        WHERE drift != '[]'
    """,
    "imported_items": """
        CREATE TABLE imported_items (
            id INTEGER PRIMARY KEY AUTOINCREMENT,
            list_id INTEGER NOT NULL,
            task_id INTEGER REFERENCES tasks ON DELETE CASCADE,
            operation_id INTEGER,
            owner INTEGER,
            file TEXT NOT NULL,
            key TEXT NOT NULL,
            name TEXT NOT NULL,
            title TEXT NOT NULL,
            text TEXT NOT NULL,
            feature TEXT NOT NULL
        );
        CREATE INDEX imported_items_by_task ON imported_items (task_id);
        CREATE INDEX imported_items_by_operation ON imported_items (operation_id)
    """,
    "folder_of_request": "ALTER TABLE tasks ADD COLUMN folder TEXT",
    "steering_and_activity": """
        ALTER TABLE messages ADD COLUMN urgent INTEGER NOT NULL DEFAULT 0;
        ALTER TABLE runs ADD COLUMN interrupt_turn INTEGER;
        ALTER TABLE runs ADD COLUMN outcome TEXT;
        ALTER TABLE runs ADD COLUMN tool TEXT NOT NULL DEFAULT '';
        ALTER TABLE runs ADD COLUMN tool_ended INTEGER NOT NULL DEFAULT 0
    """,
    "commit_of_comment": "ALTER TABLE comments ADD COLUMN written_on TEXT",
    "target_of_verdict": "ALTER TABLE verdicts ADD COLUMN target_tip TEXT",
    "adopted_work": """
        ALTER TABLE tasks ADD COLUMN in_place INTEGER NOT NULL DEFAULT 0;
        ALTER TABLE tasks ADD COLUMN conversation TEXT;
        ALTER TABLE tasks ADD COLUMN pull_url TEXT;
        ALTER TABLE tasks ADD COLUMN stranger TEXT
    """,
    "titles_without_prompt": "UPDATE tasks SET title_given = 1 WHERE prompt = ''",
    "sandbox": "ALTER TABLE tasks ADD COLUMN sandbox INTEGER NOT NULL DEFAULT 0",
    "evidence_and_dev_servers": """
        ALTER TABLE tasks ADD COLUMN evidence TEXT;
        ALTER TABLE tasks ADD COLUMN checking TEXT;
        ALTER TABLE tasks ADD COLUMN checked TEXT;
        ALTER TABLE tasks ADD COLUMN tried_conflict TEXT;
        ALTER TABLE tasks ADD COLUMN dev TEXT;
        ALTER TABLE landings ADD COLUMN background INTEGER NOT NULL DEFAULT 0;
        CREATE INDEX tasks_being_checked ON tasks (id) WHERE checking IS NOT NULL;
        CREATE INDEX tasks_with_dev ON tasks (id) WHERE dev IS NOT NULL
    """,
    "settings_of_verdict": "ALTER TABLE verdicts ADD COLUMN settings TEXT",
    "mode_of_run": """
        ALTER TABLE runs ADD COLUMN mode TEXT NOT NULL DEFAULT 'ask';
        UPDATE runs SET mode = 'yolo'
        WHERE task_id IN (SELECT id FROM tasks WHERE yolo = 1 OR sandbox = 1);
        UPDATE runs SET mode = 'read-only'
        WHERE task_id IN (SELECT id FROM tasks WHERE read_only = 1)
    """,
}
