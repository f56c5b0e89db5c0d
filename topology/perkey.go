package topology

import (
	"cmp"
	"errors"
	"fmt"
	"reflect"
	"slices"

	"github.com/varve-stream/varve/columnar"
	"github.com/varve-stream/varve/internal/encoding/rowtype"
	"github.com/varve-stream/varve/internal/engine/ops/function"
	"github.com/varve-stream/varve/internal/scope"
	"github.com/varve-stream/varve/state"
)

// Keyed says how to run your function for each key.
//
// A call that returns an error or panics leaves no trace in state, timers or
// output, and the error policy applies to its record alone. Calls that were not
// committed are made again after a crash, so keep effects in state and output.
// Partitions call the functions in parallel.
type Keyed[K, In, Out any] struct {
	// By are the key's columns. K is the type of the one column, or a struct of
	// several. With none, K is struct{} and the scope is the input partition.
	By []string
	// State lists every state that the functions use, and Outputs every named output.
	State   []state.Descriptor
	Outputs []NamedOutput

	// InTimeOrder makes rows wait for the watermark, and gives them to OnRow in order of event time.
	// AsTheyArrive gives it each at once, so that a row can overtake an earlier row or timer.
	// With neither, rows come in time order if there is an OnTimer, and otherwise as they arrive.
	InTimeOrder, AsTheyArrive bool

	OnRow func(k *Key[K, Out], row In) error
	// OnTimer takes the timers of [Key.SetTimer].
	OnTimer func(k *Key[K, Out], timer Timer) error
	// OnWallTimer takes the timers of [Key.SetWallTimer].
	OnWallTimer func(k *Key[K, Out], timer Timer) error

	// Broadcast, if set to a [Broadcast], is a second input that every partition sees.
	Broadcast AnyBroadcast[K, Out]
}

// PerKey adds a node that runs your functions with state and timers. It
// repartitions its input unless that is already partitioned by the key.
func PerKey[K, In, Out any](in Typed[In], name string, keyed Keyed[K, In, Out]) Typed[Out] {
	step := &function.Function{
		Keyed: true, By: slices.Clone(keyed.By),
		EventTimers: keyed.OnTimer != nil, WallTimers: keyed.OnWallTimer != nil, AsTheyArrive: keyed.AsTheyArrive, InTimeOrder: keyed.InTimeOrder,
	}
	keyed.Outputs = slices.Clone(keyed.Outputs)
	out, err := structType[Out]()
	if err = cmp.Or(err, keyed.declare(step)); err == nil {
		step.Columns = out.Schema
		err = bind(step, func(key columnar.Schema) (func(*function.Call) handlers[In], error) {
			speller, err := keySpeller[K](key)
			return func(call *function.Call) handlers[In] { return keyed.handlers(call, step, speller, out) }, err
		})
	}
	if err != nil || keyed.Broadcast == nil || in.builder == nil {
		return Rows[Out](in.thenUnless(err, name, step))
	}
	from, err := keyed.Broadcast.declare(step, nil)
	if err != nil {
		return Rows[Out](in.thenUnless(err, name, step))
	}
	return Rows[Out](in.builder.add(name, step, in.Stream, from))
}

func (keyed Keyed[K, In, Out]) declare(step *function.Function) error {
	if keyed.OnRow == nil {
		return errors.New("it needs an OnRow function")
	}
	for _, descriptor := range keyed.State {
		if descriptor == nil || reflect.ValueOf(descriptor).IsZero() {
			return errors.New("its State holds a nil: declare each state before the topology is built")
		}
		step.States = append(step.States, scope.Declarations(descriptor)...)
	}
	for _, output := range keyed.Outputs {
		if output == nil || reflect.ValueOf(output).IsZero() {
			return errors.New("its Outputs holds a nil: make each with NewOutput before the topology is built")
		}
		declared, err := output.declare()
		if err != nil {
			return fmt.Errorf("output %q: %w", declared.Name, err)
		}
		step.Outputs = append(step.Outputs, declared)
	}
	return nil
}

func keySpeller[K any](key columnar.Schema) (*scope.Speller[K], error) {
	t, name := reflect.TypeFor[K](), ""
	if !rowtype.IsStruct(t) {
		if len(key) != 1 {
			return nil, fmt.Errorf("its key has %d columns, so its key type must be a struct of them and not %s", len(key), t)
		}
		name = key[0].Name
	}
	codec, _, err := scope.CodecOf[K](name, append(columnar.Schema{}, key...))
	if err != nil {
		return nil, fmt.Errorf("its key type %s: %w", t, err)
	}
	return &scope.Speller[K]{Codec: codec, Schema: key}, nil
}

func (keyed Keyed[K, In, Out]) handlers(call *function.Call, step *function.Function, speller *scope.Speller[K], out *rowtype.Type) handlers[In] {
	k := &Key[K, Out]{
		keyCore: keyCore{scopeHandle: call.Handle(), call: call, step: step, outputs: keyed.Outputs, emitters: make([]any, len(keyed.Outputs))},
		speller: speller, main: newEmitter[Out](out, call.Outputs[0]),
	}
	call.Typed = k
	return handlers[In]{
		row: func(row In, _ int) error { return keyed.OnRow(k, row) },
		timer: func(timer scope.Timer) error {
			if timer.Clock == scope.WallClock {
				return keyed.OnWallTimer(k, Timer{timer.Name, timeOf(timer.At)})
			}
			return keyed.OnTimer(k, Timer{timer.Name, timeOf(timer.At)})
		},
	}
}

// NamedOutput is any [Output].
type NamedOutput interface {
	declare() (function.NamedOutput, error)
}

// Output is a further output of a [PerKey] node, with rows of its own type.
type Output[T any] struct {
	name string
	row  *rowtype.Type
	err  error
}

// NewOutput declares a named output. List it in the node's Outputs.
func NewOutput[T any](name string) *Output[T] {
	row, err := structType[T]()
	return &Output[T]{name, row, err}
}

func (o *Output[T]) declare() (function.NamedOutput, error) {
	if o.err != nil {
		return function.NamedOutput{Name: o.name}, o.err
	}
	return function.NamedOutput{Name: o.name, Columns: o.row.Schema}, nil
}

// Emit sends a row to the output, from a call with that key.
func (o *Output[T]) Emit(k AnyKey, row T) {
	core := k.core()
	at := slices.Index(core.outputs, NamedOutput(o))
	if at < 0 {
		scope.Misusef("output %q is used and not declared: add it to the node's Outputs", o.name)
	}
	if core.emitters[at] == nil {
		core.emitters[at] = newEmitter[T](o.row, core.call.Outputs[1+at])
	}
	core.emitters[at].(*emitter[T]).emit(row)
}

// From returns the output's rows, given what [PerKey] returned. It adds a node named NODE.OUTPUT.
func (o *Output[T]) From(node Stream) Typed[T] {
	if node.builder == nil {
		return Typed[T]{}
	}
	from := node.builder.definition.Nodes[node.node]
	name := from.Name + "." + o.name
	if step, ok := from.Step.(*function.Function); ok {
		if at := slices.IndexFunc(step.Outputs, func(out function.NamedOutput) bool { return out.Name == o.name }); at >= 0 {
			return Rows[T](node.then(name, &function.Port{Of: step, Output: at}))
		}
	}
	if from.Step != nil { // otherwise its own fault is already reported
		node.builder.refuse(from.Name, fmt.Sprintf("it has no output %q: add it to the node's Outputs", o.name))
	}
	return Rows[T](node.then(name, nil))
}
