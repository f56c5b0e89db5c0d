package dataflow

import (
	"fmt"
	"runtime/debug"

	"github.com/varve-stream/varve/columnar"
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

func (f *Function) newCaller(at *site, of *scope.Scope) *caller {
	c := &caller{call: &Call{Scope: of}, keys: len(f.key)}
	if f.Window != nil {
		c.call.window = &windowCall{Window: f.Window, site: at, spanner: newSpanner(f.Window)}
	}
	for _, output := range append([]NamedOutput{{Columns: f.Columns}}, f.Outputs...) {
		outlet := &outlet{rows: newRows(output.Columns), stamps: newStamps(at)}
		// A named output's readers are not among those that the node itself carries columns for.
		outlet.stamps.wanted = outlet.stamps.wanted || len(f.Outputs) > 0
		c.outlets, c.call.Outputs = append(c.outlets, outlet), append(c.call.Outputs, &outlet.rows.Batch)
	}
	c.handler = f.newHandler(c.call)
	return c
}

// callRow leaves what the call emitted for its caller to keep. Times may be nil.
func (c *caller) callRow(in *rows, times *columnar.Column, row int) (cause error) {
	defer c.undoAfter(&cause)
	defer recoverCall(&cause)
	if c.call.Time = scope.NoTime; times != nil && !times.IsNull(row) {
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

// recoverCall is recoverInto for users' code, which keeps a misuse recognisable.
func recoverCall(err *error) {
	switch cause := recover().(type) {
	case nil:
	case scope.Misuse:
		*err = cause
	case scope.Retriable:
		*err = cause
	default:
		*err = fmt.Errorf("panic: %v\n%s", cause, debug.Stack())
	}
}
