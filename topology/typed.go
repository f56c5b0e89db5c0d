package topology

import (
	"cmp"
	"errors"
	"fmt"
	"reflect"
	"slices"

	"github.com/varve-stream/varve/columnar"
	"github.com/varve-stream/varve/internal/encoding/rowtype"
	"github.com/varve-stream/varve/internal/engine/op"
	"github.com/varve-stream/varve/internal/engine/ops/function"
	"github.com/varve-stream/varve/internal/scope"
)

// Typed is a stream whose rows are read as the struct T.
//
// A field's column is named by its varve tag, or else its json tag, or else the
// field itself, case and all; "-" leaves it out. Null reads as zero, or as nil for
// a pointer. Tags such as `varve:"__offset"`, "__key" and "__headers" read Kafka's metadata.
type Typed[T any] struct{ Stream }

// Header is an element of a field tagged `varve:"__headers"`.
type Header struct {
	Key   string `varve:"key"`
	Value []byte `varve:"value"`
}

// Read adds a source. Unless source.Columns is set, its columns are T's fields.
func Read[T any](b *Builder, name string, source Source) Typed[T] {
	if source.Columns != "" {
		return Rows[T](b.Source(name, source))
	}
	row, err := structType[T]()
	if err != nil {
		b.refuse(name, err.Error())
		return Rows[T](b.add(name, nil))
	}
	return Rows[T](b.sourceOf(name, source, slices.DeleteFunc(slices.Clone(row.Schema), op.IsHidden)))
}

// Rows reads a stream as T, which may have fewer columns. The next node checks that it fits.
func Rows[T any](s Stream) Typed[T] { return Typed[T]{s} }

// Map adds a node that turns each row into another.
func Map[In, Out any](in Typed[In], name string, convert func(In) (Out, error)) Typed[Out] {
	return FlatMap(in, name, func(row In, emit func(Out)) error {
		converted, err := convert(row)
		if err == nil {
			emit(converted)
		}
		return err
	})
}

// FlatMap adds a node that turns each row into any number of others, which keep its event time.
func FlatMap[In, Out any](in Typed[In], name string, expand func(row In, emit func(Out)) error) Typed[Out] {
	out, err := structType[Out]()
	step := &function.Function{}
	err = cmp.Or(err, bind(step, func(columnar.Schema) (func(*function.Call) handlers[In], error) {
		return func(call *function.Call) handlers[In] {
			emit := newEmitter[Out](out, call.Outputs[0]).emit
			return handlers[In]{row: func(row In, _ int) error { return expand(row, emit) }}
		}, nil
	}))
	if err == nil {
		step.Columns = out.Schema
	}
	return Rows[Out](in.thenUnless(err, name, step))
}

// Where adds a node that keeps the rows that keep accepts, with all their columns.
func Where[T any](in Typed[T], name string, keep func(T) (bool, error)) Typed[T] {
	step := &function.Predicate{}
	err := bind(&step.Function, func(columnar.Schema) (func(*function.Call) handlers[T], error) {
		return func(call *function.Call) handlers[T] {
			accepted := call.Outputs[0]
			return handlers[T]{row: func(row T, index int) error {
				ok, err := keep(row)
				if ok && err == nil {
					accepted.Columns[0].Ints, accepted.Rows = append(accepted.Columns[0].Ints, int64(index)), accepted.Rows+1
				}
				return err
			}}
		}, nil
	})
	return Rows[T](in.thenUnless(err, name, step))
}

// Concurrency lets a node made by [Map], [FlatMap], [Where] or [PerKey] have up to n calls for rows under
// way in each partition, for a function that waits on a service. Rows of one key keep their order, and so
// does all the output of a node without a key. Timers and broadcast rows are still taken one at a time.
func (t Typed[T]) Concurrency(n int) Typed[T] {
	if t.builder == nil {
		return t
	}
	switch node := t.builder.definition.Nodes[t.node]; step := node.Step.(type) {
	case nil: // its own fault is already reported
	case *function.Function:
		step.Concurrency = n
	case *function.Predicate:
		step.Concurrency = n
	default:
		t.builder.refuse(node.Name, "only a node made by Map, FlatMap, Where or PerKey takes a Concurrency")
	}
	return t
}

// Retriable marks an error from your function as passing, such as a service that
// is away. The call is tried again, with back-off, for as long as it returns one,
// and the error policy never applies. The member commits nothing meanwhile.
func Retriable(err error) error {
	if err == nil {
		return nil
	}
	return scope.Retriable{Err: err}
}

func (s Stream) thenUnless(err error, name string, step op.Step) Stream {
	if err != nil && s.builder != nil {
		s.builder.refuse(name, err.Error())
		return s.then(name, nil)
	}
	return s.then(name, step)
}

func structType[T any]() (*rowtype.Type, error) {
	t := reflect.TypeFor[T]()
	if !rowtype.IsStruct(t) {
		return nil, fmt.Errorf("a row is a struct whose fields name its columns, and %s is not one", t)
	}
	return rowtype.Of(t, "")
}

// handlers are a node's functions in one partition.
type handlers[In any] struct {
	row   func(row In, index int) error
	timer func(scope.Timer) error
}

// bind has a step read In, and make its handlers once its key is known.
func bind[In any](step *function.Function, withKey func(key columnar.Schema) (func(*function.Call) handlers[In], error)) error {
	in, err := structType[In]()
	if err != nil {
		return err
	}
	step.Reads = in.Schema.Names()
	step.Bind = func(input, key columnar.Schema) (func(*function.Call) function.Handler, error) {
		reader, readErr := in.NewReader(input)
		newHandlers, keyErr := withKey(key)
		return func(call *function.Call) function.Handler {
			h := &typedHandler[In]{handlers: newHandlers(call), reader: reader}
			h.target = reflect.ValueOf(&h.current).Elem()
			return h
		}, errors.Join(readErr, keyErr)
	}
	return nil
}

type typedHandler[In any] struct {
	handlers[In]
	reader  *rowtype.Reader
	current In
	target  reflect.Value
}

func (h *typedHandler[In]) Row(in *columnar.Batch, row int) error {
	var zero In
	h.current = zero
	if err := h.reader.Read(in.Columns, row, h.target); err != nil {
		return err
	}
	return h.row(h.current, row)
}

func (h *typedHandler[In]) Timer(timer scope.Timer) error { return h.timer(timer) }

// emitter appends Go values to an output.
type emitter[T any] struct {
	row     *rowtype.Type
	to      *columnar.Batch
	current T
	source  reflect.Value
}

func newEmitter[T any](row *rowtype.Type, to *columnar.Batch) *emitter[T] {
	e := &emitter[T]{row: row, to: to}
	e.source = reflect.ValueOf(&e.current).Elem()
	return e
}

func (e *emitter[T]) emit(value T) {
	e.current = value
	if err := e.row.Write(e.source, e.to.Columns); err != nil {
		panic(err) // fails the call, which discards what it emitted
	}
	e.to.Rows++
}
