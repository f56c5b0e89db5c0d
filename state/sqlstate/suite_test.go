package sqlstate_test

import (
	"context"
	"crypto/rand"
	"database/sql"
	"errors"
	"fmt"
	"math"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/varve-stream/varve/columnar"
	"github.com/varve-stream/varve/internal/base/record"
	"github.com/varve-stream/varve/internal/dataflow"
	"github.com/varve-stream/varve/internal/engine/exchange"
	"github.com/varve-stream/varve/internal/engine/exec"
	"github.com/varve-stream/varve/internal/engine/plan"
	"github.com/varve-stream/varve/internal/scope"
	"github.com/varve-stream/varve/state"
	"github.com/varve-stream/varve/state/sqlstate"
	"github.com/varve-stream/varve/topology"
	"github.com/varve-stream/varve/topology/topologytest"
)

const accountsTable = `CREATE TABLE accounts (id text PRIMARY KEY, cents bigint, note text DEFAULT 'theirs')`

type payment struct {
	ID    string `json:"id"`
	Cents int64  `json:"cents"`
}

type account struct {
	Cents int64 `json:"cents"`
}

func execute(t *testing.T, db *sql.DB, statements ...string) {
	t.Helper()
	for _, statement := range statements {
		_, err := db.ExecContext(t.Context(), statement)
		require.NoError(t, err)
	}
}

func accounts(t *testing.T, db *sql.DB) map[string]int64 {
	t.Helper()
	rows, err := db.QueryContext(t.Context(), "SELECT id, cents FROM accounts")
	require.NoError(t, err)
	defer rows.Close()
	all := map[string]int64{}
	for rows.Next() {
		var p payment
		require.NoError(t, rows.Scan(&p.ID, &p.Cents))
		all[p.ID] = p.Cents
	}
	return all
}

func byID(keyed topology.Keyed[string, payment, payment]) *topology.Builder {
	b := topology.NewBuilder("job")
	b.OnError(topology.DeadLetter)
	keyed.By = []string{"id"}
	in := topology.Read[payment](b, "in", topology.Source{Topics: []string{"in"}, PartitionedBy: keyed.By})
	topology.PerKey(in, "pay", keyed).Sink("out", topology.Sink{Topic: "out"})
	return b
}

// paying adds a payment to its account and emits the balance. One of 0 closes the account, and one of 13 fails halfway.
func paying(balance *state.ValueState[account]) *topology.Builder {
	return byID(topology.Keyed[string, payment, payment]{State: []state.Descriptor{balance}, OnRow: func(k *topology.Key[string, payment], p payment) error {
		if p.Cents == 0 {
			balance.Of(k).Clear()
			return nil
		}
		a := balance.Of(k).OrDefault(account{})
		if a.Cents += p.Cents; p.Cents == 13 {
			return errors.New("unlucky")
		}
		k.Emit(payment{p.ID, a.Cents})
		return nil
	}})
}

type numbered struct {
	N *int64 `json:"n"`
}

func naming(db *sql.DB) *topology.Builder {
	b, names := topology.NewBuilder("job"), sqlstate.View[string](db, "names")
	topology.PerKey(topology.Read[numbered](b, "in", topology.Source{Topics: []string{"in"}}), "name", topology.Keyed[*int64, numbered, payment]{
		By: []string{"n"}, State: []state.Descriptor{names},
		OnRow: func(k *topology.Key[*int64, payment], _ numbered) error {
			k.Emit(payment{ID: names.Of(k).OrDefault("")})
			return nil
		},
	}).Sink("out", topology.Sink{Topic: "out"})
	return b
}

func planOf(t *testing.T, b *topology.Builder) *plan.Plan {
	job, err := b.Build()
	require.NoError(t, err)
	return dataflow.PlanOf(job)
}

// counted counts the reads of a table.
type counted struct {
	scope.External
	reads int
}

func (c *counted) Read(ctx context.Context, keys, into *columnar.Batch) error {
	c.reads++
	return c.External.Read(ctx, keys, into)
}

func runSuite(t *testing.T, open func(*testing.T) *sql.DB) {
	run := func(name string, test func(*testing.T, *sql.DB)) {
		t.Run(name, func(t *testing.T) {
			db := open(t)
			execute(t, db, accountsTable)
			test(t, db)
		})
	}
	run("rows change only at a commit", testCommits)
	run("an earlier commit cannot overwrite a later", testFence)
	run("reads are batched", testBatches)
	run("every type comes back", testTypes)
	run("text stays text", testHostileText)
	run("a long key is stored or set aside", testLongKeys)
	run("a view", testView)
	run("refusals", testRefusals)
}

func testCommits(t *testing.T, db *sql.DB) {
	execute(t, db, `INSERT INTO accounts VALUES ('old', 100, 'kept'), ('gone', 1, '')`)
	d := topologytest.New(t, paying(sqlstate.Value[account](db, "accounts")))
	d.Send("in", payment{"old", 1}, payment{"new", 2}, payment{"new", 13}, payment{"gone", 0}, payment{"never", 0}, payment{"old", 1})
	require.Equal(t, map[string]int64{"old": 100, "gone": 1}, accounts(t, db))
	d.Crash()
	d.Commit()
	require.Equal(t, map[string]int64{"old": 102, "new": 2}, accounts(t, db))
	d.Send("in", payment{"gone", 5}, payment{"new", 0}, payment{"new", 7})
	d.CommitAndCrash()
	execute(t, db, `UPDATE accounts SET cents = 200 WHERE id = 'old'`)
	d.Send("in", payment{"old", 1})
	require.Equal(t, []payment{{"old", 101}, {"new", 2}, {"old", 102}, {"gone", 5}, {"new", 7}, {"old", 201}}, topologytest.Output[payment](d, "out"))
	require.Equal(t, map[string]int64{"old": 201, "new": 7, "gone": 5}, accounts(t, db))
	var note string
	require.NoError(t, db.QueryRow(`SELECT note FROM accounts WHERE id = 'old'`).Scan(&note))
	require.Equal(t, "kept", note)
}

func testFence(t *testing.T, db *sql.DB) {
	plan := planOf(t, paying(sqlstate.Value[account](db, "accounts")))
	require.NoError(t, plan.CheckTables(t.Context()))
	flow, err := exec.Open(plan, exec.Environment{})
	require.NoError(t, err)
	var applies []func() error
	for commit := range int64(2) {
		require.NoError(t, flow.Process(t.Context(), 0, []record.In{{Value: []byte(`{"id":"a","cents":1}`)}}))
		sealed, err := flow.Seal(t.Context(), exec.Sealing{Epoch: exchange.NoEpoch})
		require.NoError(t, err)
		applies = append(applies, func() error { return sealed.Writes[0].Apply(t.Context(), scope.Fence{Job: "job", Commit: commit}) })
	}
	for _, commit := range []int{0, 1, 0, 1, 0} {
		require.NoError(t, applies[commit]())
	}
	require.Equal(t, map[string]int64{"a": 2}, accounts(t, db))
}

func testBatches(t *testing.T, db *sql.DB) {
	const keys = 2000
	balance := sqlstate.Value[account](db, "accounts")
	declaration := scope.Declarations(balance)[0]
	table := &counted{External: declaration.External}
	declaration.External = table
	add := func(k *topology.Key[string, payment]) { balance.Of(k).OrDefault(account{}).Cents++ }
	d := topologytest.New(t, byID(topology.Keyed[string, payment, payment]{
		State: []state.Descriptor{balance},
		OnRow: func(k *topology.Key[string, payment], p payment) error {
			add(k)
			k.SetWallTimer("later", k.Now().Add(time.Duration(1+p.Cents)*time.Second))
			return nil
		},
		OnWallTimer: func(k *topology.Key[string, payment], _ topology.Timer) error { add(k); return nil },
	}))
	var rows []any
	want := map[string]int64{}
	for i := range int64(keys) {
		rows, want[fmt.Sprint(i)] = append(rows, payment{fmt.Sprint(i), i / 2}), 2
	}
	d.Send("in", rows...)
	d.CommitAndCrash()
	d.AdvanceWallClock(time.Hour)
	require.Equal(t, want, accounts(t, db))
	require.Equal(t, 2, table.reads, "one for the rows, and one for the timers")
}

func testTypes(t *testing.T, db *sql.DB) {
	type everything struct {
		On      bool
		Count   uint32
		Ratio   float64
		Text    *string
		Raw     []byte
		At      time.Time
		Missing *int64
	}
	stored := sqlstate.Value[everything](db, `odd "name"`)
	want := everything{true, 7, 0.1, new(""), []byte{0, 255}, time.Date(2020, 1, 2, 3, 4, 5, 678901000, time.UTC), nil}
	var got []everything
	job := byID(topology.Keyed[string, payment, payment]{State: []state.Descriptor{stored}, OnRow: func(k *topology.Key[string, payment], p payment) error {
		value := want
		switch value.At = want.At.Add(999); p.Cents {
		case 1:
			stored.Of(k).Set(value)
		case 2:
			value.Ratio = math.NaN()
			stored.Of(k).Set(value)
		default:
			got = append(got, *stored.Of(k).Get())
		}
		return nil
	}})
	err := planOf(t, job).CheckTables(t.Context())
	require.ErrorContains(t, err, "a table like: ")
	_, statement, _ := strings.Cut(err.Error(), "a table like: ")
	execute(t, db, statement)

	d := topologytest.New(t, job)
	d.Send("in", payment{"a", 1}, payment{"a", 0})
	d.Send("in", payment{"b", 2})
	d.CommitAndCrash()
	d.Send("in", payment{"a", 0})
	require.Equal(t, []everything{want, want}, got)
	require.Len(t, d.Records("job-dead-letters"), 1)
}

func testHostileText(t *testing.T, db *sql.DB) {
	const hostile = `'); DROP TABLE accounts; -- $1 ?`
	d := topologytest.New(t, paying(sqlstate.Value[account](db, "accounts")))
	for range 2 {
		d.Send("in", payment{hostile, 1}, payment{"a\x00b", 1}, payment{"", 1})
		d.CommitAndCrash()
	}
	require.Equal(t, map[string]int64{hostile: 2, "": 2}, accounts(t, db))
	require.Len(t, d.Records("job-dead-letters"), 2)
}

func testView(t *testing.T, db *sql.DB) {
	execute(t, db, `CREATE TABLE names (n integer, value text)`, `INSERT INTO names VALUES (1, 'one'), (NULL, 'none')`)
	plan := planOf(t, naming(db))
	require.Empty(t, plan.Repartitions)
	require.Empty(t, plan.Shapes())
	d := topologytest.New(t, naming(db))
	d.Send("in", numbered{new(int64(1))}, numbered{new(int64(2))}, numbered{})
	execute(t, db, `INSERT INTO names VALUES (2, 'two')`)
	d.Send("in", numbered{new(int64(2))})
	require.Equal(t, []payment{{ID: "one"}, {}, {}, {ID: "two"}}, topologytest.Output[payment](d, "out"))

	execute(t, db, `INSERT INTO names VALUES (2, 'again')`)
	flow, err := exec.Open(plan, exec.Environment{})
	require.NoError(t, err)
	require.ErrorContains(t, flow.Process(t.Context(), 0, []record.In{{Value: []byte(`{"n":2}`)}}), "two rows for one key")
}

func testRefusals(t *testing.T, db *sql.DB) {
	execute(t, db, `CREATE TABLE loose (id text, cents bigint)`, `CREATE TABLE narrow (id text PRIMARY KEY)`)
	for _, name := range []string{"loose", "narrow", "absent"} {
		err := planOf(t, paying(sqlstate.Value[account](db, name))).CheckTables(t.Context())
		require.ErrorContains(t, err, `node "pay" cannot use table "`+name)
		require.NotErrorAs(t, err, &scope.Retriable{})
	}
	_, err := byID(topology.Keyed[string, payment, payment]{
		State: []state.Descriptor{sqlstate.Value[struct{ Tags []string }](db, "accounts")},
		OnRow: func(*topology.Key[string, payment], payment) error { return nil },
	}).Build()
	require.ErrorContains(t, err, `"Tags" is list<string>`)
}

func testLongKeys(t *testing.T, db *sql.DB) {
	var text strings.Builder
	for text.Len() < 3000 {
		text.WriteString(rand.Text())
	}
	d := topologytest.New(t, paying(sqlstate.Value[account](db, "accounts")))
	const shortest, count = 2600, 400
	for size := range count {
		d.Send("in", payment{text.String()[:shortest+size], 1})
	}
	letters := d.Records("job-dead-letters")
	require.Equal(t, count, len(accounts(t, db))+len(letters))
	require.Contains(t, accounts(t, db), text.String()[:shortest])
}
