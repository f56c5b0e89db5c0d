package main

import (
	"context"
	"database/sql"
	"fmt"
	"math/rand/v2"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/varve-stream/varve/chaos/internal/check"
	"github.com/varve-stream/varve/columnar"
	"github.com/varve-stream/varve/state"
	"github.com/varve-stream/varve/state/sqlstate"
	"github.com/varve-stream/varve/topology"
)

// bursts is a Go function behind a repartition, with typed state, a timer for each key, and a table in PostgreSQL.
type bursts struct {
	name string
	db   func() (*sql.DB, error)
	seen map[int64][]check.TableRow
}

func newBursts(s site) workload {
	return &bursts{s.Job, sync.OnceValues(func() (*sql.DB, error) { return sql.Open("pgx", s.Database) }), map[int64][]check.TableRow{}}
}

type visitor struct {
	Key int64 `json:"key"`
	N   int64 `json:"n"`
}

func (b *bursts) job() (*topology.Topology, error) {
	db, err := b.db()
	if err != nil {
		return nil, err
	}
	type key = topology.Key[int64, check.Visit]
	builder, burst, table := topology.NewBuilder(b.name), state.Value[int64]("burst"), sqlstate.Value[check.TableRow](db, "calls")
	emit := func(k *key, n int64, quiet bool) {
		row := table.Of(k).OrDefault(check.TableRow{})
		row.Calls, row.Stamp = row.Calls+1, rand.Int64()
		k.Emit(check.Visit{Key: k.ID(), N: n, Burst: *burst.Of(k).Get(), Quiet: quiet, Row: *row})
	}
	inputs, outputs := b.topics()
	in := topology.Read[visitor](builder, "in", topology.Source{Topics: inputs, Columns: "key: int64, n: int64, at: timestamp(ms)", EventTime: levelTime})
	topology.PerKey(in, "bursts", topology.Keyed[int64, visitor, check.Visit]{
		By: []string{"key"}, State: []state.Descriptor{burst, table},
		OnRow: func(k *key, v visitor) error {
			*burst.Of(k).OrDefault(0)++
			k.SetTimer("quiet", k.Time().Add(check.QuietMs*time.Millisecond))
			emit(k, v.N, false)
			return nil
		},
		OnTimer: func(k *key, timer topology.Timer) error {
			emit(k, timer.At.UnixMilli()-check.QuietMs, true)
			burst.Of(k).Clear()
			return nil
		},
	}).Sink("out", topology.Sink{Topic: outputs[0], Key: []string{"Key"}})
	return builder.Build()
}

// topics lists the late rows too, of which there must be none.
func (b *bursts) topics() (inputs, outputs []string) {
	return []string{b.name + "-a"}, []string{b.name + "-visits", b.name + "-late"}
}

func (b *bursts) record(random *rand.Rand, n int64) *kgo.Record {
	return timedRecord(b.name+"-a", random, n, fewKeys)
}

func (*bursts) state() map[string]func(*columnar.Batch, int) string {
	return map[string]func(*columnar.Batch, int) string{"bursts": func(batch *columnar.Batch, row int) string {
		value := func(column string) int64 { return batch.Column(column).Ints[row] }
		switch string(batch.Column("__state").Bytes(row)) {
		case "burst":
			return check.InBurst(value("key"), value("value"))
		case "__timers":
			return check.Timer(value("key"), value("__at")/1e6)
		}
		return check.Waiting(value("n"))
	}}
}

func (b *bursts) createTable(ctx context.Context) error {
	db, err := b.db()
	if err == nil {
		_, err = db.ExecContext(ctx, `CREATE TABLE calls (key bigint PRIMARY KEY, "Calls" bigint, "Stamp" bigint)`)
	}
	return err
}

func (b *bursts) readTable(ctx context.Context) error {
	db, err := b.db()
	if err != nil {
		return err
	}
	rows, err := db.QueryContext(ctx, `SELECT key, "Calls", "Stamp" FROM calls`)
	if err != nil {
		return fmt.Errorf("reading the table: %w", err)
	}
	defer rows.Close()
	for rows.Next() {
		var key int64
		var row check.TableRow
		if err := rows.Scan(&key, &row.Calls, &row.Stamp); err != nil {
			return err
		}
		if seen := b.seen[key]; len(seen) == 0 || seen[len(seen)-1] != row {
			b.seen[key] = append(seen, row)
		}
	}
	return rows.Err()
}

func (b *bursts) model(input []check.Record) (check.Model, error) {
	return check.NewBursts(b.name+"-a", input, check.Table{Seen: b.seen})
}

// tabled is a workload that writes a SQL table.
type tabled interface {
	createTable(context.Context) error
	// readTable notes what the table shows. One goroutine at a time calls it.
	readTable(context.Context) error
}

// watchTable reads a workload's table, if it has one, until finish, which reads it a last time.
func (t *trial) watchTable() (finish func() error, err error) {
	w, ok := t.workload.(tabled)
	if !ok {
		return func() error { return nil }, nil
	}
	if err := w.createTable(t.ctx); err != nil {
		return nil, err
	}
	watching, stop := context.WithCancel(t.ctx)
	stopped := make(chan struct{})
	t.background.Go(func() {
		defer close(stopped)
		for sleep(watching, 50*time.Millisecond) == nil {
			if err := w.readTable(t.ctx); err != nil {
				t.fail(err)
			}
		}
	})
	return func() error { stop(); <-stopped; return w.readTable(t.ctx) }, nil
}
