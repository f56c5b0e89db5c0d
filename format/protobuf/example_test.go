package protobuf_test

import (
	"fmt"
	"testing/fstest"

	"github.com/varve-stream/varve/format/protobuf"
	"github.com/varve-stream/varve/topology"
)

func Example() {
	files := fstest.MapFS{"sale.proto": {Data: []byte(`syntax = "proto3"; message Sale { int64 cents = 1; }`)}} // or an embed.FS
	b := topology.NewBuilder("sales")
	b.Source("sales", topology.Source{Topics: []string{"sales"}, Format: topology.Format{Type: protobuf.Type, Schema: "sale.proto", Files: files}}).
		Filter("large", "cents > 10000").
		Sink("out", topology.Sink{Topic: "large-sales"})
	_, err := b.Build()
	fmt.Println(err)
	// Output: <nil>
}
