package statefiles_test

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/varve-stream/varve/internal/engine/plan"
	"github.com/varve-stream/varve/internal/protocol"
	"github.com/varve-stream/varve/internal/protocol/backend"
	_ "github.com/varve-stream/varve/sql"
	"github.com/varve-stream/varve/state"
	"github.com/varve-stream/varve/statefiles"
	"github.com/varve-stream/varve/topology"
)

// annexExhibit is a second job, with the state that the first release did not have.
type annexExhibit struct {
	Job, Sales, Prices, OldPrices string
	// Tables are those of its export, and Offsets what partition 0 had committed.
	Tables  []statefiles.Table
	Offsets map[string]protocol.Offset
}

// annexChange is zero for the version that wrote the store last.
type annexChange struct{ readsOldPrices, filters, sendsAtOnce bool }

// job must go on fitting every archive in testdata.
func (a *annexExhibit) job(w *world, dir string, change annexChange) *job {
	const columns = "id: int64, shop: string, amount: int64, at: timestamp"
	b, id, prices := topology.NewBuilder(a.Job), []string{"id"}, []string{a.Prices}
	b.OnError(topology.Skip)
	if change.readsOldPrices {
		prices = append(prices, a.OldPrices)
	}
	sink := func(from topology.Stream, name string, how topology.Sink) {
		how.Topic = a.Job + "-" + name
		from.Sink(name+"-out", how)
	}
	in := b.Source("sales", topology.Source{Topics: []string{a.Sales}, Columns: columns, PartitionedBy: id, EventTime: topology.EventTime{Column: "at"}})
	quotes := b.Source("quotes", topology.Source{Topics: prices, Columns: columns, PartitionedBy: id, EventTime: topology.EventTime{Column: "at"}})
	table := b.Source("prices", topology.Source{Topics: prices, Columns: columns, Changes: topology.Upsert, PrimaryKey: id})

	values := []topology.Column{
		topology.As("kinds", "approx_count_distinct(amount)"), topology.As("spread", "stddev(amount)"),
		topology.As("middle", "median(amount)"), topology.As("high", "approx_percentile(amount, 0.9)"),
	}
	spreads := in.Aggregate("spreads", topology.Aggregate{By: id, Values: values})
	sink(spreads, "held", topology.Sink{AtEpochs: !change.sendsAtOnce})
	if change.filters {
		spreads = spreads.Filter("varied", "kinds > 1")
	}
	sink(spreads, "spreads", topology.Sink{})
	sink(table, "contested", topology.Sink{Key: []string{"shop"}})

	count := []topology.Column{topology.As("n", "count()")}
	in.Aggregate("amended", topology.Aggregate{By: id, Values: count, Window: topology.Window{Size: 10 * time.Second, Amend: time.Hour}})
	in.Aggregate("monthly", topology.Aggregate{By: id, Values: count, Window: topology.Window{Calendar: topology.Month}})
	in.Aggregate("sketch", topology.Aggregate{Values: []topology.Column{topology.As("times", "approx_count_distinct(at)")}})
	table.Aggregate("shops", topology.Aggregate{By: []string{"shop"}, Values: []topology.Column{
		topology.As("total", "sum(amount)"), topology.As("exact", "sum(float(amount))"), topology.As("spread", "stddev(amount)"),
		topology.As("least", "min(amount)"), topology.As("kinds", "count_distinct(amount)"),
	}})
	sink(in.Select("visits", "id", "shop").Distinct("pairs"), "pairs", topology.Sink{})
	sink(table.Top("dearest", topology.Top{N: 2, Of: "amount"}), "dearest", topology.Sink{})
	sink(in.Select("ids", "id").Join("priced", quotes, topology.Join{By: id, Lookup: true}), "priced", topology.Sink{})
	for _, query := range [][2]string{
		{"largest", `SELECT DISTINCT ON (id) * FROM sales ORDER BY id, amount DESC`},
		{"lists", `SELECT id, array_agg(amount ORDER BY "at") AS amounts FROM sales GROUP BY id`},
		{"running", `SELECT id, sum(amount) OVER (PARTITION BY id ORDER BY "at") AS total, min(amount) OVER (PARTITION BY id ORDER BY "at" ROWS 2 PRECEDING) AS least FROM sales`},
		{"failing", `SELECT id, 10 / (count(*) - 1) AS share FROM prices GROUP BY id`},
	} {
		sink(b.SQL(query[0], query[1]), query[0], topology.Sink{Changes: topology.Debezium})
	}
	latest := state.Broadcast[int64, int64]("latest")
	topology.PerKey(topology.Rows[sale](in), "in-order", topology.Keyed[int64, sale, sale]{
		By: id, State: []state.Descriptor{latest}, OnRow: func(*topology.Key[int64, sale], sale) error { return nil },
		Broadcast: topology.Broadcast[int64, sale, sale]{From: topology.Rows[sale](quotes), InTimeOrder: true, OnRow: func(all *topology.AllKeys[int64, sale], s sale) error {
			latest.Edit(all).At(s.ID).Set(s.Amount)
			return nil
		}},
	})
	return w.jobOf(b, filepath.Join(dir, "state"), time.Hour)
}

func recordAnnex(w *world, dir string) *annexExhibit {
	a := &annexExhibit{Job: w.kafka.Name("annex"), Sales: w.kafka.Name("sold"), Prices: w.kafka.Name("prices"), OldPrices: w.kafka.Name("old-prices")}
	const count = 300 // more than a sketch counts exactly
	for _, topic := range []string{a.Sales, a.Prices, a.OldPrices} {
		other := *w
		other.in = topic
		w.kafka.CreateTopic(topic, 2, "retention.ms=-1")
		other.send(count)
	}
	a.job(w, dir, annexChange{readsOldPrices: true}).catchUp()
	var err error
	a.Tables, err = statefiles.Export(w.ctx(), a.job(w, dir, annexChange{}).catchUp(), filepath.Join(dir, "export"), "jsonl")
	require.NoError(w, err)
	committed, err := w.kafka.Admin().FetchOffsets(w.ctx(), a.Job)
	require.NoError(w, err)
	a.Offsets = map[string]protocol.Offset{}
	for topic, partitions := range committed {
		if topic != a.Job+"-barriers" {
			a.Offsets[topic] = protocol.Offset{At: partitions[0].At, Metadata: partitions[0].Metadata}
		}
	}
	return a
}

func (a *annexExhibit) requireOpens(w *world, dir string) {
	j, again := a.job(w, dir, annexChange{}), w.TempDir()
	_, err := statefiles.Export(w.ctx(), j.latest(), again, "jsonl")
	require.NoError(w, err)
	linesOf := func(path ...string) []string {
		text, err := os.ReadFile(filepath.Join(path...))
		require.NoError(w, err)
		return slices.Sorted(strings.Lines(string(text)))
	}
	require.NotEmpty(w, a.Tables)
	for _, table := range a.Tables {
		require.Equal(w, linesOf(dir, "export", table.File), linesOf(again, table.File), table.File)
	}
	last, err := backend.Of(j.config.Store, nil).Last(w.ctx(), protocol.Header{}, a.Offsets)
	require.NoError(w, err)
	require.False(w, last.Forgotten, "the offsets name a commit")

	require.Empty(w, j.outcomes())
	require.Empty(w, a.job(w, dir, annexChange{readsOldPrices: true}).outcomes(), "a dormant topic goes back to those that had it")
	require.Equal(w, map[string]plan.Outcome{"varied": plan.Refilled}, a.job(w, dir, annexChange{filters: true}).outcomes())
	require.Equal(w, map[string]plan.Outcome{"held-out": plan.Refused}, a.job(w, dir, annexChange{sendsAtOnce: true}).outcomes())
}
