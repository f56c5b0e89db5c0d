package dataflow

import (
	"slices"

	"github.com/varve-stream/varve/columnar"
	"github.com/varve-stream/varve/internal/scope"
)

// Handler is a user's typed functions at work in one partition. Each call
// appends its output rows to the batches of its Call.
type Handler interface {
	Row(in *columnar.Batch, row int) error
	Timer(timer scope.Timer) error
}

// Call is what a Handler works with.
type Call struct {
	*scope.Scope
	// Outputs has the main output, then the named ones.
	Outputs []*columnar.Batch
	// Typed is the handler's own, for its broadcast side to find.
	Typed any
	// window is nil unless the function has one.
	window *windowCall
}

// NamedOutput is one of a Function's further outputs.
type NamedOutput struct {
	Name    string
	Columns columnar.Schema
}

// Function runs a user's function on each row, and on each of its timers.
type Function struct {
	// Reads are the input columns that it takes, and Columns its output's.
	Reads   []string
	Columns columnar.Schema
	Outputs []NamedOutput
	// Keyed is false for a function of one row. With no By, a keyed one's scope is the partition.
	Keyed  bool
	By     []string
	States []*scope.Declaration
	// EventTimers makes rows wait for the watermark, unless AsTheyArrive, so that they take their turn among the timers.
	EventTimers, WallTimers, AsTheyArrive bool
	// InTimeOrder makes rows wait for the watermark, with or without timers.
	InTimeOrder bool
	// Concurrency is how many calls for rows of different keys may run at once in a partition.
	Concurrency int
	// Window, if not nil, makes it a function of closed windows, which UserWindows keeps.
	Window *Window
	// Broadcast, if not nil, takes a second input.
	Broadcast *BroadcastSide
	// Bind checks the function's types against its input and key, and returns a maker of handlers.
	Bind func(input, key columnar.Schema) (func(*Call) Handler, error)

	input, key columnar.Schema
	newHandler func(*Call) Handler
	// singly makes each call a run of its own.
	singly bool
}

func (*Function) kind() string { return "function" }

func (f *Function) describe(inputs []edge, report reporter) edge {
	in, before := inputs[0], report.count()
	in.requireAppendOnly(report)
	f.key = in.fields(f.By, report)
	f.input = in.fields(slices.Concat(f.By, slices.DeleteFunc(slices.Clone(f.Reads), func(name string) bool { return slices.Contains(f.By, name) })), report)
	if f.Window != nil {
		f.checkWindow(in, report.at("window"))
	} else if f.usesEventTime() {
		in.requireEventTime(report)
	}
	if f.Broadcast != nil {
		f.describeBroadcast(inputs[1], report)
	}
	if f.AsTheyArrive && (f.InTimeOrder || f.Broadcast.isOrdered()) {
		report.errorf("its rows cannot come both AsTheyArrive and InTimeOrder: keep one of the two")
	}
	f.checkStates(report)
	f.checkConcurrency(report)
	f.checkOutputs(report)
	if report.count() > before {
		return edge{}
	}
	var err error
	if f.newHandler, err = f.Bind(f.input, f.key); err != nil {
		report.errorf("%v", err)
	}
	return f.outputEdge(in, f.Columns)
}

func (f *Function) outputEdge(in edge, columns columnar.Schema) edge {
	out := edge{columns: columns, topics: in.topics, mayBeOvertaken: in.mayBeOvertaken, hidden: sharedFields(timeSchema, in.hidden)}
	if f.Window != nil {
		out.hidden = slices.Clone(timeSchema)
	}
	// A field that holds Kafka metadata is an ordinary column on the way out.
	out.hidden = slices.DeleteFunc(out.hidden, func(hidden columnar.Field) bool { return columns.Index(hidden.Name) >= 0 })
	return out
}

func (f *Function) checkOutputs(report reporter) {
	var outputs []string
	for _, output := range f.Outputs {
		if slices.Contains(outputs, output.Name) {
			report.errorf("two outputs are named %q: rename one", output.Name)
		}
		outputs = append(outputs, output.Name)
	}
}

func (f *Function) usesEventTime() bool {
	return f.InTimeOrder || f.EventTimers || f.Broadcast.isOrdered() || slices.ContainsFunc(f.States, func(d *scope.Declaration) bool { return d.TTL > 0 && d.ByEventTime })
}

func (f *Function) usesWallClock() bool {
	return f.WallTimers || slices.ContainsFunc(f.States, func(d *scope.Declaration) bool { return d.TTL > 0 && !d.ByEventTime })
}

func (f *Function) isOrdered() bool {
	return (f.InTimeOrder || f.EventTimers || f.Broadcast.isOrdered()) && !f.AsTheyArrive
}

func (f *Function) approach(inputs []edge) approach {
	way := approach{key: f.By, local: len(f.By) == 0 || inputs[0].keeps(f.By) || f.onlyLooksUp()}
	switch {
	case f.Window != nil:
		way.gate, way.byWallClock = f.Window.gate(), f.Window.ProcessingTime
	case f.usesEventTime():
		way.gate = &gate{}
	}
	return way
}

func (f *Function) needs(n *node, wanted names) names {
	reads := names{}.with(f.input.Names()...)
	stamps := sharedFields(timeSchema, n.inputs[0].out.all())
	if f.Broadcast != nil {
		reads = reads.with(f.Broadcast.input.Names()...)
	}
	switch {
	case f.usesEventTime() || len(f.Outputs) > 0 || len(wanted.of(timeSchema)) > 0:
		return reads.with(stamps.Names()...)
	case f.Keyed && stamps.Index(timeColumn) >= 0:
		return reads.with(timeColumn) // the function may ask for its row's time
	}
	return reads
}

// Port gives one of the named outputs of the Function that it reads.
type Port struct {
	Of     *Function
	Output int
}

func (*Port) kind() string { return "output" }

func (p *Port) describe(inputs []edge, _ reporter) edge {
	return p.Of.outputEdge(inputs[0], p.Of.Outputs[p.Output].Columns)
}

func (*Port) needs(*node, names) names { return nil }

func (*Port) open(*site) (operator, error) { return portOperator{}, nil }

// portOperator ignores the main output. The function emits at the port's site itself.
type portOperator struct{}

func (portOperator) push(int, *rows) error { return nil }
