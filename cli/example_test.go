package cli_test

import (
	"github.com/varve-stream/varve/cli"
	"github.com/varve-stream/varve/topology"
)

func ExampleMainFor() {
	job := topology.NewBuilder("visits")
	job.Source("views", topology.Source{Topics: []string{"views"}, Columns: "page: string"}).
		Aggregate("counts", topology.Aggregate{By: []string{"page"}, Values: []topology.Column{topology.As("views", "count()")}}).
		Sink("out", topology.Sink{Topic: "page-counts"})
	cli.MainFor(job)
}
