package jsonschema_test

import (
	"fmt"
	"testing/fstest"

	"github.com/varve-stream/varve/format/jsonschema"
	"github.com/varve-stream/varve/topology"
)

func Example() {
	files := fstest.MapFS{"sale.json": {Data: []byte(`{"type": "object", "properties": {"cents": {"type": "integer"}}}`)}} // or an embed.FS
	b := topology.NewBuilder("sales")
	b.Source("sales", topology.Source{Topics: []string{"sales"}, Format: topology.Format{Type: jsonschema.Type, Schema: "sale.json", Files: files}}).
		Filter("large", "cents > 10000").
		Sink("out", topology.Sink{Topic: "large-sales"})
	_, err := b.Build()
	fmt.Println(err)
	// Output: <nil>
}
