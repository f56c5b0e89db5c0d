package topology_test

import (
	"bytes"
	"context"
	"fmt"
	"time"

	"github.com/varve-stream/varve/columnar"
	"github.com/varve-stream/varve/topology"
)

func ExampleBuilder() {
	b := topology.NewBuilder("retail")
	b.OnError(topology.DeadLetter)
	b.Source("sales", topology.Source{
		Topics:        []string{"sales"},
		Columns:       "customer: int64, quantity: int64, price: decimal(10,2)",
		PartitionedBy: []string{"customer"},
	}).
		Filter("known", "customer != nil").
		Aggregate("totals", topology.Aggregate{
			By:     []string{"customer"},
			Values: []topology.Column{topology.As("total", "sum(quantity * price)")},
		}).
		Sink("out", topology.Sink{Topic: "spend"})

	job, err := b.Build()
	if err != nil {
		fmt.Println(err)
		return
	}
	fmt.Println(job.Name())
	// Output: retail
}

func ExampleParsePipeline() {
	_, err := topology.ParsePipeline("retail.yaml", []byte(`name: retail
nodes:
  sales:
    source: {topic: sales, columns: {customer: long}}
  out:
    from: sale
    sink: {topic: copies}
`))
	fmt.Println(err)
	// Output:
	// retail.yaml:4: node "sales": column "customer": unknown type "long": did you mean "int64"?
	// retail.yaml:6: node "out": no node "sale" to read from: did you mean "sales"?
}

// splitter gives a row for each word of its input.
type splitter struct{}

func newSplitter(int32) topology.BatchOperator { return splitter{} }

func (splitter) Process(_ context.Context, in, out *columnar.Batch) ([]columnar.RowError, error) {
	for row := range in.Rows {
		for word := range bytes.FieldsSeq(in.Columns[0].Bytes(row)) {
			out.Columns[0].AppendBytes(word)
		}
	}
	return nil, nil
}

func ExampleStream_Apply() {
	b := topology.NewBuilder("words")
	b.Source("lines", topology.Source{Topics: []string{"lines"}, Columns: "text: string"}).
		Apply("split", topology.Operator{Columns: "word: string", New: newSplitter}).
		Sink("out", topology.Sink{Topic: "words", Key: []string{"word"}})

	_, err := b.Build()
	fmt.Println(err)
	// Output: <nil>
}

// Counts each page's views over the last hour, every five minutes. The topic
// need not be keyed by page: the job repartitions it.
func ExampleWindow() {
	b := topology.NewBuilder("traffic")
	b.Source("views", topology.Source{
		Topics:    []string{"views"},
		Columns:   "page: string, user: int64, at: timestamp",
		EventTime: topology.EventTime{Column: "at", Lateness: 30 * time.Second, IdleAfter: time.Minute},
	}).
		Aggregate("hourly", topology.Aggregate{
			By:     []string{"page"},
			Window: topology.Window{Size: time.Hour, Every: 5 * time.Minute},
			Values: []topology.Column{topology.As("views", "count()"), topology.As("visitors", "count_distinct(user)")},
		}).
		Sink("out", topology.Sink{Topic: "hourly-views", Key: []string{"page"}})

	_, err := b.Build()
	fmt.Println(err)
	// Output: <nil>
}

// Gives each order the price that held when it was placed.
func ExampleStream_Join() {
	b := topology.NewBuilder("billing")
	orders := b.Source("orders", topology.Source{Topics: []string{"orders"}, Columns: "product: string, quantity: int64"})
	prices := b.Source("prices", topology.Source{
		Topics:  []string{"prices"},
		Columns: "product: string, price: decimal(10,2)",
		// Prices change seldom, and orders must not wait for the next change.
		EventTime: topology.EventTime{IdleAfter: 10 * time.Second},
	})
	orders.Join("priced", prices, topology.Join{By: []string{"product"}, AsOf: true, Type: topology.Left}).
		Derive("billed", topology.As("amount", "quantity * price")).
		Sink("out", topology.Sink{Topic: "bills"})

	_, err := b.Build()
	fmt.Println(err)
	// Output: <nil>
}
