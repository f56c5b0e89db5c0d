// Wordcount reads lines of text, and writes each word with its count so far.
package main

import (
	"strings"

	"github.com/varve-stream/varve/cli"
	"github.com/varve-stream/varve/state"
	"github.com/varve-stream/varve/topology"
)

type line struct{ Text string }
type count struct {
	Word  string
	Count int64
}

var seen = state.Reducing("seen", func(total, next int64) int64 { return total + next })

func split(l line, emit func(count)) error {
	for w := range strings.FieldsSeq(strings.ToLower(l.Text)) {
		emit(count{w, 1})
	}
	return nil
}

func define() *topology.Builder {
	b := topology.NewBuilder("wordcount")
	lines := topology.Read[line](b, "lines", topology.Source{Topics: []string{"lines"}})
	topology.PerKey(topology.FlatMap(lines, "split", split), "count", topology.Keyed[string, count, count]{
		By: []string{"Word"}, State: []state.Descriptor{seen},
		OnRow: func(k *topology.Key[string, count], c count) error {
			k.Emit(count{c.Word, seen.Of(k).Add(c.Count)})
			return nil
		},
	}).Sink("out", topology.Sink{Topic: "counts", Key: []string{"Word"}})
	return b
}

func main() { cli.MainFor(define()) }
