package function

import (
	"fmt"
	"runtime/debug"
	"slices"

	"github.com/varve-stream/varve/columnar"
	"github.com/varve-stream/varve/internal/engine/op"
	"github.com/varve-stream/varve/internal/engine/ops/window"
	"github.com/varve-stream/varve/internal/scope"
	"github.com/varve-stream/varve/internal/state/keyed"
)

// caller makes calls of a user's function, one at a time. Each takes effect whole or not at all.
type caller struct {
	call    *Call
	handler Handler
	outlets []*outlet
	keys    int // columns
}

func (f *Function) newCaller(at *op.Context, of *scope.Scope) *caller {
	c := &caller{call: &Call{Scope: of}, keys: len(f.key)}
	if f.Window != nil {
		c.call.window = &windowCall{Assigner: window.NewAssigner(f.Window, at), time: at.Time}
	}
	for i, output := range append([]NamedOutput{{Columns: f.Columns}}, f.Outputs...) {
		carried := at.Carried
		if i > 0 { // its readers are not among those that the node carries columns for
			carried = slices.Concat(output.Columns, op.TimeSchema)
		}
		o := &outlet{rows: op.NewBatch(output.Columns), stamps: op.NewStamps(carried), carry: op.NewProjection(output.Columns, carried)}
		c.outlets, c.call.Outputs = append(c.outlets, o), append(c.call.Outputs, &o.rows.Batch)
	}
	c.handler = f.newHandler(c.call)
	return c
}

// callRow leaves what the call emitted for its caller to keep. Times may be nil.
func (c *caller) callRow(in *op.Batch, times *columnar.Column, row int) (cause error) {
	defer c.undoAfter(&cause)
	defer recoverCall(&cause)
	c.call.Time = scope.NoTime
	if times != nil && !times.IsNull(row) {
		c.call.Time = times.Ints[row]
	}
	c.call.Key = keyed.AppendKey(c.call.Key[:0], in.Columns[:c.keys], row)
	if err := c.handler.Row(&in.Batch, row); err != nil {
		return err
	}
	return c.call.Called()
}

// callAlone makes a run of one call that has no row of its own to take a time from.
func (c *caller) callAlone(at int64, tie []byte, do func() error) (cause error) {
	defer c.call.End()
	defer c.undoAfter(&cause)
	defer recoverCall(&cause)
	c.call.Time = at
	if err := do(); err != nil {
		return err
	}
	if err := c.call.Called(); err != nil {
		return err
	}
	for _, o := range c.outlets {
		o.keepAt(at, tie)
	}
	return nil
}

func (c *caller) undoAfter(cause *error) {
	if *cause == nil {
		return
	}
	c.call.Failed()
	for _, o := range c.outlets {
		o.rows.Truncate(o.kept)
	}
}

// recoverCall is fatal.Recover for users' code, which keeps a misuse recognisable.
func recoverCall(err *error) {
	switch cause := recover().(type) {
	case nil:
	case scope.Misuse:
		*err = cause
	case scope.Retriable:
		*err = cause
	case scope.BadKey:
		*err = cause
	default:
		*err = fmt.Errorf("panic: %v\n%s", cause, debug.Stack())
	}
}
