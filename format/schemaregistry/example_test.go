package schemaregistry_test

import (
	"context"
	"log"

	"github.com/twmb/franz-go/pkg/sr"

	"github.com/varve-stream/varve/format/avro"
	"github.com/varve-stream/varve/format/schemaregistry"
	"github.com/varve-stream/varve/topology"
)

func ExampleUse() {
	client, err := sr.NewClient(sr.URLs("http://localhost:8081"))
	if err != nil {
		log.Fatal(err)
	}
	b := topology.NewBuilder("sales")
	b.Source("sales", topology.Source{Topics: []string{"sales"}, Format: topology.Format{Type: avro.Type, Version: 3}}).
		Sink("out", topology.Sink{Topic: "sales-as-json"})
	if _, err := b.Build(schemaregistry.Use(context.Background(), client)); err != nil {
		log.Fatal(err)
	}
}
