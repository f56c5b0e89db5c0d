// Package schemaregistry connects a job to a Confluent-compatible schema registry.
//
//	client, err := sr.NewClient(sr.URLs(url), sr.BasicAuth(user, password))
//	job, err := builder.Build(schemaregistry.Use(ctx, client))
//
// A program that runs with cli.MainFor has --schema-registry, and does not need this package.
package schemaregistry

import (
	"context"

	"github.com/twmb/franz-go/pkg/sr"

	"github.com/varve-stream/varve/internal/dataflow"
	"github.com/varve-stream/varve/internal/encoding/srclient"
	"github.com/varve-stream/varve/topology"
)

// Use gives a job its registry. Ctx bounds what is asked while the job is built.
func Use(ctx context.Context, client *sr.Client) topology.BuildOption {
	if client == nil {
		return topology.BuildOption{}
	}
	return dataflow.UseRegistry(ctx, srclient.New(client))
}
