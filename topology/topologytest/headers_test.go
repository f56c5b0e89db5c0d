package topologytest_test

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/varve-stream/varve/topology"
	"github.com/varve-stream/varve/topology/topologytest"
)

func TestExpressionsReadHeadersByName(t *testing.T) {
	b := topology.NewBuilder("job")
	b.Source("in", topology.Source{Topics: []string{"in"}, Columns: "N: int64"}).
		Filter("paid", `header("type") != "refund"`).
		Aggregate("sums", topology.Aggregate{Values: []topology.Column{topology.As("N", `sum(N * int(header("rate") ?? "1"))`)}}).Sink("out", toOut)
	d := topologytest.New(t, b)
	d.Send("in",
		topologytest.Record{Value: []byte(`{"N":1}`), Headers: []topology.Header{{Key: "type", Value: []byte("sale")}, {Key: "rate", Value: []byte("10")}}},
		topologytest.Record{Value: []byte(`{"N":2}`), Headers: []topology.Header{{Key: "type", Value: []byte("sale")}}},
		topologytest.Record{Value: []byte(`{"N":400}`), Headers: []topology.Header{{Key: "type", Value: []byte("refund")}}},
		topologytest.Record{Value: []byte(`{"N":800}`)})
	require.Equal(t, []tally{{12}}, topologytest.State[tally](d, "sums", ""))

	b = topology.NewBuilder("job")
	b.Source("in", topology.Source{Topics: []string{"in"}, Columns: "N: int64"}).
		Aggregate("sums", topology.Aggregate{Values: []topology.Column{topology.As("N", "sum(N)")}}).
		Filter("paid", `header("type") != "refund"`).Sink("out", toOut)
	_, err := b.Build()
	require.ErrorContains(t, err, "no longer have their record's headers")
}

func TestASinkDropsTheSchemaHeaderOfWhatItSpellsAnew(t *testing.T) {
	b := topology.NewBuilder("job")
	b.Source("in", topology.Source{Topics: []string{"in"}, Columns: "N: int64"}).
		Sink("out", topology.Sink{Topic: "out", Key: []string{"__key"}, Headers: []string{"__headers"}})
	d := topologytest.New(t, b)
	kept := []topology.Header{{Key: "trace", Value: []byte("7")}, {Key: "__key_schema_id", Value: []byte("k")}}
	d.Send("in", topologytest.Record{Key: []byte("a"), Value: []byte(`{"N":1}`), Headers: append(kept, topology.Header{Key: "__value_schema_id", Value: []byte("v")})})
	require.Equal(t, kept, d.Records("out")[0].Headers)
}

func TestDebeziumsHeadersShowThatADecimalMayBeBase64(t *testing.T) {
	b := topology.NewBuilder("job")
	b.OnError(topology.DeadLetter)
	b.Source("in", topology.Source{Topics: []string{"in"}, Columns: "price: decimal(10,2)"}).Sink("out", toOut)
	d, flattened := topologytest.New(t, b), []byte(`{"price":"1234"}`)
	d.Send("in", topologytest.Record{Value: flattened, Headers: []topology.Header{{Key: "__debezium.context.connectorName", Value: []byte("postgresql")}}})
	require.Empty(t, d.Records("out"))
	d.Send("in", topologytest.Record{Value: flattened})
	require.Len(t, d.Records("out"), 1)
}
