// Package function runs users' Go code.
package function

import (
	"slices"

	"github.com/varve-stream/varve/columnar"
	"github.com/varve-stream/varve/internal/engine/op"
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
	Window *op.Window
	// Broadcast, if not nil, takes a second input.
	Broadcast *BroadcastSide
	// Bind checks the function's types against its input and key, and returns a maker of handlers.
	Bind func(input, key columnar.Schema) (func(*Call) Handler, error)

	input, key columnar.Schema
	// stamps are the time columns that its input has.
	stamps     columnar.Schema
	newHandler func(*Call) Handler
	// singly makes each call a run of its own.
	singly bool
}

// Kind implements op.Step.
func (f *Function) Kind() op.Kind {
	if f.Broadcast != nil {
		return op.Kind{Name: "function", Inputs: op.TwoInputs}
	}
	return op.Kind{Name: "function"}
}

// Plan implements op.Step.
func (f *Function) Plan(inputs []op.Edge, report op.Reporter) op.Props {
	in, before := inputs[0], report.Count()
	if in.IsTable() {
		report.Errorf("its input is a table, whose rows can change: read that with ChangesOf")
	}
	f.key, f.stamps = in.Fields(f.By, report), op.SharedFields(op.TimeSchema, in.All())
	f.input = in.Fields(slices.Concat(f.By, slices.DeleteFunc(slices.Clone(f.Reads), func(name string) bool { return slices.Contains(f.By, name) })), report)
	if f.Window != nil {
		f.checkWindow(in, report.At("window"))
	} else if f.usesEventTime() {
		in.RequireEventTime(report)
	}
	if f.Broadcast != nil {
		f.describeBroadcast(inputs[1], report)
	}
	if f.AsTheyArrive && (f.InTimeOrder || f.Broadcast.isOrdered()) {
		report.Errorf("its rows cannot come both AsTheyArrive and InTimeOrder: keep one of the two")
	}
	f.checkStates(report)
	f.checkConcurrency(report)
	f.checkOutputs(report)
	if report.Count() > before {
		return op.Props{}
	}
	var err error
	if f.newHandler, err = f.Bind(f.input, f.key); err != nil {
		report.Errorf("%v", err)
	}
	return f.declare(in)
}

func (f *Function) outputEdge(in op.Edge, columns columnar.Schema) op.Edge {
	out := op.Edge{Columns: columns, Topics: in.Topics, MayBeLate: in.MayBeLate, Hidden: op.SharedFields(op.TimeSchema, in.Hidden)}
	if f.Window != nil {
		out.Hidden = slices.Clone(op.TimeSchema)
	}
	// A field that holds Kafka metadata is an ordinary column on the way out.
	out.Hidden = slices.DeleteFunc(out.Hidden, func(hidden columnar.Field) bool { return columns.Index(hidden.Name) >= 0 })
	return out
}

func (f *Function) checkOutputs(report op.Reporter) {
	var outputs []string
	for _, output := range f.Outputs {
		if slices.Contains(outputs, output.Name) {
			report.Errorf("two outputs are named %q: rename one", output.Name)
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

func (f *Function) declare(in op.Edge) op.Props {
	props := op.Props{Out: f.outputEdge(in, f.Columns), Places: true, State: f.state(), External: f.externalTables(), Clocks: f.Window.Clocks(), StepRows: f.stepRows()}
	// State that is all other people's can be read from any partition.
	onlyLooksUp := len(f.States) > 0 && props.State == nil && f.Broadcast == nil
	props.Keyed = &op.Keying{By: f.By, Local: len(f.By) == 0 || in.Keeps(f.By) || onlyLooksUp}
	if f.Window == nil && f.usesEventTime() {
		props.Clocks.Event = &op.LateRule{}
	}
	props.Clocks.Ticks = f.usesWallClock()
	if b := f.Broadcast; b != nil {
		props.Require = []op.Requirement{broadcastInput: {Side: "-broadcast", Broadcast: true, Table: true, Tombstones: b.TakesTombstones, Untimed: !b.InTimeOrder}}
	}
	return props
}

// Needs implements op.Step.
func (f *Function) Needs(wanted op.Names) op.Names {
	reads := op.NamesIn(f.input)
	if f.Broadcast != nil {
		reads = reads.With(f.Broadcast.input.Names()...)
	}
	switch {
	case f.usesEventTime() || len(f.Outputs) > 0 || len(wanted.Of(op.TimeSchema)) > 0:
		return reads.With(f.stamps.Names()...)
	case f.Keyed && f.stamps.Index(op.TimeColumn) >= 0:
		return reads.With(op.TimeColumn) // the function may ask for its row's time
	}
	return reads
}

// Port gives one of the named outputs of the Function that it reads.
type Port struct {
	Of     *Function
	Output int
}

// Kind implements op.Step.
func (*Port) Kind() op.Kind { return op.Kind{Name: "output"} }

// Plan implements op.Step.
func (p *Port) Plan(inputs []op.Edge, _ op.Reporter) op.Props {
	return op.Props{Out: p.Of.outputEdge(inputs[0], p.Of.Outputs[p.Output].Columns), Require: []op.Requirement{{Output: 1 + p.Output}}}
}

// Needs implements op.Step.
func (*Port) Needs(op.Names) op.Names { return nil }

// The most rows that one step may give to a user's code. A function that turns slow costs that many calls before it is noticed.
const (
	functionStepRows = 64
	// lookupStepRows is for a function with an external table, which is read once in each step.
	lookupStepRows = 512
)

func (f *Function) stepRows() int {
	rows := functionStepRows
	if f.hasExternalState() {
		rows = lookupStepRows
	}
	return min(op.BatchRows, max(rows, 4*f.Concurrency))
}

func (f *Function) hasExternalState() bool {
	return slices.ContainsFunc(f.States, func(d *scope.Declaration) bool { return d.External != nil })
}

// Open implements op.Step.
func (*Port) Open(at *op.Context) (op.Operator, error) { return &portOperator{Context: at}, nil }

type portOperator struct {
	*op.Context
	op.NoFlush
	carry *op.Projection
}

func (p *portOperator) Push(_ int, in *op.Batch) error {
	if p.carry == nil {
		p.carry = p.Carry(in.Schema)
	}
	return p.Emit(p.carry.Of(in))
}
