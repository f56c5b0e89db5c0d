package statefiles_test

import (
	"context"
	"fmt"
	"math/rand/v2"
	"slices"
	"strconv"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kgo"
	"go.uber.org/zap"
	"go.uber.org/zap/zaptest"

	"github.com/varve-stream/varve/columnar"
	"github.com/varve-stream/varve/internal/dataflow"
	"github.com/varve-stream/varve/internal/encoding/jsoncodec"
	"github.com/varve-stream/varve/internal/testrig/kafkatest"
	"github.com/varve-stream/varve/runner"
	"github.com/varve-stream/varve/state"
	"github.com/varve-stream/varve/statestore"
	"github.com/varve-stream/varve/topology"
)

type sale struct {
	ID     int64     `varve:"id"`
	Shop   *string   `varve:"shop"`
	Amount int64     `varve:"amount"`
	At     time.Time `varve:"at"`
}

var opening = time.Date(2024, 5, 1, 0, 0, 0, 0, time.UTC)

// zoo has a node with every kind of state.
func zoo(in topology.Stream) map[string]topology.Stream {
	id, shop := []string{"id"}, []string{"shop"}
	plain := []topology.Column{topology.As("n", "count()"), topology.As("total", "sum(amount)")}
	lossy := []topology.Column{topology.As("mean", "avg(amount)"), topology.As("kinds", "count_distinct(amount)")}
	totals := in.Aggregate("totals", topology.Aggregate{By: id, Values: plain})
	last, shops, amounts, secret := state.Value[struct{ Amount int64 }]("last"), state.Map[string, int64]("shops"), state.List[int64]("amounts"), state.Flag("secret", state.Private())
	type key = topology.Key[int64, sale]
	return map[string]topology.Stream{
		"totals":   totals,
		"big":      totals.Filter("big", "total > 100"),
		"shops":    in.Aggregate("shops", topology.Aggregate{By: shop, Values: plain}),
		"means":    in.Aggregate("means", topology.Aggregate{By: shop, Values: lossy}),
		"all":      in.Aggregate("all", topology.Aggregate{Values: plain}),
		"tumbling": in.Aggregate("tumbling", topology.Aggregate{By: id, Values: lossy, Window: topology.Window{Size: time.Minute}}),
		"hopping":  in.Aggregate("hopping", topology.Aggregate{By: shop, Values: plain, Window: topology.Window{Size: 3 * time.Minute, Every: time.Minute}}),
		"sessions": in.Aggregate("sessions", topology.Aggregate{By: id, Values: plain, Window: topology.Window{Session: 20 * time.Second}}),
		"first":    in.Dedupe("first", topology.Dedupe{By: id, Within: time.Minute}),
		"top":      in.Top("top", topology.Top{N: 2, Of: "amount", By: id, Window: topology.Window{Size: time.Minute}}),
		"pairs":    in.Select("left", "id", "at").Join("pairs", in.Derive("other", topology.As("price", "amount")).Select("right", "id", "price"), topology.Join{By: id, Within: 10 * time.Second}),
		"typed": topology.PerKey(topology.Rows[sale](in), "typed", topology.Keyed[int64, sale, sale]{
			By: id, State: []state.Descriptor{last, shops, amounts, secret},
			OnRow: func(k *key, s sale) error {
				last.Of(k).Set(struct{ Amount int64 }{s.Amount})
				if amounts.Of(k).Append(s.Amount); s.Shop != nil {
					shops.Of(k).At(*s.Shop).Set(s.Amount)
				}
				secret.Of(k).Set()
				k.SetTimer("quiet", s.At.Add(30*time.Second))
				return nil
			},
			OnTimer: func(k *key, timer topology.Timer) error {
				k.Emit(sale{ID: k.ID(), Amount: last.Of(k).Get().Amount, At: timer.At})
				amounts.Of(k).Clear()
				return nil
			},
		}).Stream,
	}
}

// world is an input topic of sales, for jobs to share.
type world struct {
	*testing.T
	kafka  *kafkatest.Cluster
	in     string
	sent   int
	random *rand.Rand
	// placedBy is what its jobs promise of the input.
	placedBy []string
}

func newWorld(t *testing.T) *world {
	t.Parallel()
	w := &world{T: t, kafka: kafkatest.New(t), random: rand.New(rand.NewPCG(1, 2)), placedBy: []string{"id"}}
	w.in = w.kafka.Name("sales")
	w.kafka.CreateTopic(w.in, 3, "retention.ms=-1")
	return w
}

// send produces a sale a second, stamped with its time, and returns the last one's.
func (w *world) send(count int) (at time.Time) {
	shops := []string{`"=1+1"`, `"a,\"b\"\n"`, `""`, `null`, `"Zoë"`}
	var records []*kgo.Record
	for range count {
		id := w.random.IntN(12)
		at, w.sent = opening.Add(time.Duration(w.sent)*time.Second), w.sent+1
		records = append(records, &kgo.Record{Topic: w.in, Key: []byte(strconv.Itoa(id)), Timestamp: at, Value: fmt.Appendf(nil,
			`{"id":%d,"shop":%s,"amount":%d,"at":%q}`, id, shops[w.random.IntN(len(shops))], w.random.IntN(40), at.Format(time.RFC3339))})
	}
	w.kafka.Produce(records...)
	return at
}

type job struct {
	*runner.GroupRunner
	w        *world
	topology *topology.Topology
	config   runner.Config
}

func (w *world) job(name string, nodes func(topology.Stream) map[string]topology.Stream) *job {
	return w.jobNamed(w.kafka.Name(name), w.in, w.TempDir(), nodes)
}

func (w *world) jobNamed(name, input, stateDir string, nodes func(topology.Stream) map[string]topology.Stream, dropped ...string) *job {
	b := topology.NewBuilder(name)
	b.DropState(dropped...)
	in := b.Source("in", topology.Source{
		Topics: []string{input}, Columns: "id: int64, shop: string, amount: int64, at: timestamp", PartitionedBy: w.placedBy, EventTime: topology.EventTime{Column: "at"},
	})
	for node, stream := range nodes(in) {
		stream.Sink(node+"-out", topology.Sink{Topic: name + "-" + node})
	}
	return w.jobOf(b, stateDir, -1)
}

func (w *world) jobOf(b *topology.Builder, stateDir string, barrierInterval time.Duration) *job {
	j := &job{w: w}
	store, err := statestore.NewFileColumnarStateStore(stateDir, statestore.Retention{})
	require.NoError(w, err)
	j.config = runner.Config{
		Brokers: w.kafka.Brokers(), Store: store, Logger: zaptest.NewLogger(w, zaptest.Level(zap.WarnLevel)), CommitInterval: 50 * time.Millisecond, BarrierInterval: barrierInterval,
	}
	j.topology, err = b.Build()
	require.NoError(w, err)
	j.GroupRunner = j.with(func(*runner.Config) {})
	return j
}

func (j *job) with(change func(*runner.Config)) *runner.GroupRunner {
	config := j.config
	change(&config)
	group, err := runner.NewGroupRunner(j.topology, config)
	require.NoError(j.w, err)
	return group
}

func (w *world) ctx() context.Context {
	ctx, cancel := context.WithTimeout(w.Context(), 2*time.Minute)
	w.Cleanup(cancel)
	return ctx
}

// catchUp runs to the end of the input, and returns the epoch there.
func (j *job) catchUp() *runner.Snapshot {
	ctx := j.w.ctx()
	require.NoError(j.w, j.with(func(c *runner.Config) { c.StopAtEnd = true }).Run(ctx))
	require.NoError(j.w, ctx.Err())
	return j.latest()
}

func (j *job) latest() *runner.Snapshot {
	epoch, err := j.FindEpoch(j.w.ctx(), "latest")
	require.NoError(j.w, err)
	s, err := j.Snapshot(j.w.ctx(), epoch)
	require.NoError(j.w, err)
	j.w.Cleanup(func() { require.NoError(j.w, s.Close()) })
	return s
}

func collect(lines *[]string) func(*columnar.Batch) error {
	return func(b *columnar.Batch) error {
		for row := range b.Rows {
			*lines = append(*lines, string(jsoncodec.NewEncoder(b.Schema).AppendRow(nil, b.Columns, row)))
		}
		return nil
	}
}

// rows returns every node's rows as JSON, in order.
func (j *job) rows(s *runner.Snapshot) map[string][]string {
	all := map[string][]string{}
	for node := range dataflow.PlanOf(j.topology).Shapes() {
		var lines []string
		require.NoError(j.w, s.Read(j.w.ctx(), node, collect(&lines)))
		slices.Sort(lines)
		all[node] = lines
	}
	return all
}
