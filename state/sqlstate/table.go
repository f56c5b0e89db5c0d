package sqlstate

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	"golang.org/x/sync/semaphore"

	"github.com/varve-stream/varve/columnar"
	"github.com/varve-stream/varve/internal/scope"
)

const (
	// maxParameters is well below either database's limit for one statement.
	maxParameters = 4096
	// patience bounds one read or one commit's writes. Either is tried again.
	patience = time.Minute

	createFences = `CREATE TABLE IF NOT EXISTS varve_fences (job text, state text, part integer, last_commit bigint NOT NULL, PRIMARY KEY (job, state, part))`
)

var fenceSchema = make(columnar.Schema, 4)

// sqliteTurn has this process's statements take turns, since SQLite turns away a connection that finds the file busy.
var sqliteTurn = semaphore.NewWeighted(alone)

// How much of the turn a step takes.
const withReaders, alone = 1, 1 << 20

// table implements scope.External.
type table struct {
	dialect
	db           *sql.DB
	name, quoted string
	// isUUID has a bool for each key column that Check has seen, by name, since nodes may share a view.
	isUUID sync.Map
}

func newTable(db *sql.DB, name string) *table {
	quoted := quote(name)
	if schema, bare, ok := strings.Cut(name, "."); ok {
		quoted = quote(schema) + "." + quote(bare)
	}
	return &table{dialect: dialectOf(db), db: db, name: name, quoted: quoted}
}

// within runs one step under its deadline, and classifies its error.
func (t *table) within(ctx context.Context, share int64, step func(context.Context) error) error {
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	if t.isSQLite {
		if err := sqliteTurn.Acquire(ctx, share); err != nil {
			return classify(err)
		}
		defer sqliteTurn.Release(share)
	}
	return classify(step(ctx))
}

// Check implements scope.External. It creates no table but the fences, so a wrong database is not taken for an empty one.
func (t *table) Check(ctx context.Context, key, values columnar.Schema, writes bool) error {
	all := slices.Concat(key, values)
	err := t.within(ctx, alone, func(ctx context.Context) error {
		statement := t.selectAll(all) + " WHERE false"
		if writes { // fails unless the key is unique
			statement = t.upsert(all, len(key), statement)
		}
		if _, err := t.db.ExecContext(ctx, statement); err != nil {
			return err
		}
		return t.findUUIDs(ctx, key)
	})
	if err != nil && !errors.As(err, &scope.Retriable{}) {
		return fmt.Errorf("%w. The state needs a table like: %s", err, t.createStatement(t.quoted, key, values))
	}
	if err != nil || !writes {
		return err
	}
	return t.within(ctx, alone, func(ctx context.Context) error {
		// A user who may not create tables can be given this one.
		if _, err := t.db.ExecContext(ctx, "SELECT 1 FROM varve_fences WHERE false"); err == nil {
			return nil
		}
		_, err := t.db.ExecContext(ctx, createFences)
		if err != nil { // members that start together race, even with IF NOT EXISTS
			_, err = t.db.ExecContext(ctx, createFences)
		}
		return err
	})
}

// selectAll qualifies the columns, or SQLite would take a missing one's name for a string.
func (t *table) selectAll(schema columnar.Schema) string {
	return fmt.Sprintf("SELECT %s FROM %s AS t", quoteAll(schema.Names(), "t."), t.quoted)
}

func (t *table) upsert(schema columnar.Schema, keyCount int, rows string) string {
	names, action := schema.Names(), "NOTHING"
	for i, name := range names[keyCount:] {
		if i == 0 {
			action = "UPDATE SET "
		} else {
			action += ", "
		}
		action += quote(name) + " = excluded." + quote(name)
	}
	return fmt.Sprintf("INSERT INTO %s (%s) %s ON CONFLICT (%s) DO %s", t.quoted, quoteAll(names, ""), rows, quoteAll(names[:keyCount], ""), action)
}

// inParts calls each with as many of a batch's rows as fit a statement.
func (t *table) inParts(batch *columnar.Batch, each func(rows int, args []any) error) error {
	most := max(1, min(512, maxParameters/len(batch.Columns)))
	for start := 0; start < batch.Rows; start += most {
		end := min(start+most, batch.Rows)
		if err := each(end-start, t.arguments(batch, start, end)); err != nil {
			return err
		}
	}
	return nil
}

// Read implements scope.External.
func (t *table) Read(ctx context.Context, keys, into *columnar.Batch) error {
	targets := make([]any, len(into.Columns))
	for i, column := range into.Columns {
		targets[i] = columnScanner{column}
	}
	return t.within(ctx, withReaders, func(ctx context.Context) error {
		return t.inParts(keys, func(count int, args []any) error {
			rows, err := t.db.QueryContext(ctx, t.selectAll(into.Schema)+t.whereKeys(keys.Schema, count), args...)
			if err != nil {
				return err
			}
			defer rows.Close()
			for ; rows.Next(); into.Rows++ {
				if err := rows.Scan(targets...); err != nil {
					return err
				}
			}
			return rows.Err()
		})
	})
}

// Write implements scope.External.
func (t *table) Write(ctx context.Context, fence scope.Fence, set, deleted *columnar.Batch) error {
	return t.within(ctx, alone, func(ctx context.Context) error {
		tx, err := t.db.BeginTx(ctx, nil)
		if err != nil {
			return err
		}
		defer func() { _ = tx.Rollback() }() // does nothing after Commit
		if passed, err := t.passFence(ctx, tx, fence); err != nil || !passed {
			return err
		}
		run := func(statement string, args []any) error {
			_, err := tx.ExecContext(ctx, statement, args...)
			return err
		}
		if err := t.inParts(deleted, func(rows int, args []any) error {
			return run("DELETE FROM "+t.quoted+" AS t"+t.whereKeys(deleted.Schema, rows), args)
		}); err != nil {
			return err
		}
		if err := t.inParts(set, func(rows int, args []any) error {
			return run(t.upsert(set.Schema, len(deleted.Schema), "VALUES "+t.parameters(set.Schema, rows, false)), args)
		}); err != nil {
			return err
		}
		return tx.Commit()
	})
}

// passFence raises the partition's fence, and keeps its row locked so that no other owner writes meanwhile.
func (t *table) passFence(ctx context.Context, tx *sql.Tx, fence scope.Fence) (bool, error) {
	if !t.isSQLite {
		// A frozen member must not keep the lock from its successor, and a write must outlast a crash of the server.
		if _, err := tx.ExecContext(ctx, "SELECT set_config('idle_in_transaction_session_timeout', '10s', true), "+
			"set_config('synchronous_commit', replace(current_setting('synchronous_commit'), 'off', 'on'), true)"); err != nil {
			return false, err
		}
	}
	raised, err := tx.ExecContext(ctx, "INSERT INTO varve_fences (job, state, part, last_commit) VALUES "+t.parameters(fenceSchema, 1, false)+
		" ON CONFLICT (job, state, part) DO UPDATE SET last_commit = excluded.last_commit WHERE varve_fences.last_commit < excluded.last_commit",
		fence.Job, t.name, fence.Partition, fence.Commit)
	if err != nil {
		return false, err
	}
	rows, err := raised.RowsAffected()
	return rows > 0, err
}
