package topologytest_test

import (
	"slices"
	"testing"

	"github.com/varve-stream/varve/topology"
	"github.com/varve-stream/varve/topology/topologytest"
)

func ExampleDriver() {
	var t *testing.T // your test's
	type view struct{ Page string }
	type count struct {
		Page  string
		Views int64
	}
	job := topology.NewBuilder("visits")
	topology.Read[view](job, "views", topology.Source{Topics: []string{"views"}}).
		Aggregate("counts", topology.Aggregate{By: []string{"Page"}, Values: []topology.Column{topology.As("Views", "count()")}}).
		Sink("out", topology.Sink{Topic: "counts"})

	d := topologytest.New(t, job)
	d.Send("views", view{"/"}, view{"/"})
	d.CommitAndCrash()
	if got := topologytest.Output[count](d, "counts"); !slices.Equal(got, []count{{"/", 2}}) {
		t.Errorf("got %v", got)
	}
}
