// Command ownjob is a user's binary: a job defined in Go, with the stock commands.
package main

import (
	"github.com/varve-stream/varve/cli"
	"github.com/varve-stream/varve/topology"
)

func main() {
	job := topology.NewBuilder("own")
	job.Source("entries", topology.Source{Topics: []string{"entries"}, Columns: "id: string", PartitionedBy: []string{"id"}}).
		Aggregate("counts", topology.Aggregate{By: []string{"id"}, Values: []topology.Column{topology.As("entries", "count()")}}).
		Sink("out", topology.Sink{Topic: "counts"})
	cli.MainFor(job)
}
