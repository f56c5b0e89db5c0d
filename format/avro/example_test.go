package avro_test

import (
	"fmt"
	"testing/fstest"

	"github.com/varve-stream/varve/format/avro"
	"github.com/varve-stream/varve/topology"
)

func Example() {
	files := fstest.MapFS{"sale.avsc": {Data: []byte(`{"type": "record", "name": "Sale", "fields": [{"name": "cents", "type": "long"}]}`)}} // or an embed.FS
	b := topology.NewBuilder("sales")
	b.Source("sales", topology.Source{Topics: []string{"sales"}, Format: topology.Format{Type: avro.Type, Schema: "sale.avsc", Files: files}}).
		Filter("large", "cents > 10000").
		Sink("out", topology.Sink{Topic: "large-sales"})
	_, err := b.Build()
	fmt.Println(err)
	// Output: <nil>
}
