package pipeline

import (
	"github.com/varve-stream/varve/internal/engine/op"
	"github.com/varve-stream/varve/internal/engine/ops/join"
)

func readJoin(v value) op.Step {
	settings := v.settings("by", "type", "within", "as_of", "lookup", "copartitioned")
	join := &join.Join{
		By: settings["by"].texts(), Type: join.Type(settings["type"].choice("inner", "left", "full", "right")),
		AsOf: settings["as_of"].flag(), Lookup: settings["lookup"].flag(), Copartitioned: settings["copartitioned"].flag(),
	}
	if !settings["within"].isEmpty() {
		join.Within = new(settings["within"].duration())
	}
	return join
}
