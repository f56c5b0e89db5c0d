package engine_test

import (
	"fmt"
	"math/rand/v2"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/varve-stream/varve/columnar"
	"github.com/varve-stream/varve/internal/base/record"
	"github.com/varve-stream/varve/internal/dataflow"
	"github.com/varve-stream/varve/topology"
)

var countOfRows = []topology.Column{topology.As("n", "count()")}

func TestAChangesOwnColumnIsNotPlacedAsItsTablesNamesake(t *testing.T) {
	b := topology.NewBuilder("job")
	table := b.Source("in", topology.Source{Topics: []string{"in"}, Columns: "op: string"}).Aggregate("ops", topology.Aggregate{By: []string{"op"}, Values: countOfRows})
	topology.ChangesOf(topology.Rows[struct{}](table), "changes").
		Aggregate("kinds", topology.Aggregate{By: []string{"op"}, Values: countOfRows}).Sink("out", topology.Sink{Topic: "out"})
	var log []record.In
	for i := range int64(20) {
		log = append(log, record.In{Offset: i, Value: fmt.Appendf(nil, `{"op":"op%d"}`, i)})
	}
	built, err := b.Build()
	require.NoError(t, err)
	c := newCluster(t, rand.New(rand.NewPCG(1, 5)), dataflow.PlanOf(built), map[string][][]record.In{"in": {log}}, 3, 4000)
	c.settle(10)
	require.Equal(t, map[string]string{"c": `{"op":"c","n":20}`}, c.lastByKey("out"))
}

func TestATablesChangesCannotFeedANodeThatWaitsForAWatermark(t *testing.T) {
	b := topology.NewBuilder("job")
	table := b.Source("in", topology.Source{Topics: []string{"in"}, Columns: "id: int64, at: timestamp(s)", Changes: topology.Upsert, PrimaryKey: []string{"id"}})
	timed := operatorFunc(func(in, out *columnar.Batch) ([]columnar.RowError, error) {
		out.Columns[0] = in.Columns[0]
		return nil, nil
	})
	topology.ChangesOf(topology.Rows[struct{}](table), "changes").
		Apply("timed", topology.Operator{Reads: []string{"at"}, Columns: "at: timestamp", EventTime: "at", New: func(int32) topology.BatchOperator { return timed }}).
		Aggregate("hourly", topology.Aggregate{Values: countOfRows, Window: topology.Window{Size: time.Hour}}).Sink("out", topology.Sink{Topic: "out"})
	_, err := b.Build()
	require.ErrorContains(t, err, `node "in": it is a table, whose changes have no watermark`)
}
