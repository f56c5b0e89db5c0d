package topology

import (
	"errors"
	"iter"
	"reflect"

	"github.com/varve-stream/varve/columnar"
	"github.com/varve-stream/varve/internal/engine/ops/function"
	"github.com/varve-stream/varve/internal/scope"
)

// Broadcast is a second input of a [PerKey] node, such as a topic of rules. Every
// partition gets all its rows, and keeps what it needs of them in a state.Broadcast.
type Broadcast[K, In, Out any] struct {
	From  Typed[In]
	OnRow func(all *AllKeys[K, Out], row In) error
	// OnTombstone, if set, takes the source's tombstones, as rows with only the
	// columns of its PartitionedBy. Otherwise they are skipped.
	OnTombstone func(all *AllKeys[K, Out], key In) error
	// InTimeOrder makes each row of the node see exactly the broadcast rows at or
	// before its event time. Without it, the broadcast is read to its end when the job
	// first starts, and each later row takes effect when it arrives.
	InTimeOrder bool
}

// AnyBroadcast is any [Broadcast] for a node with that key and output.
type AnyBroadcast[K, Out any] interface {
	// The second argument only ties the types to the node's.
	declare(*function.Function, *Key[K, Out]) (Stream, error)
}

func (b Broadcast[K, In, Out]) declare(step *function.Function, _ *Key[K, Out]) (Stream, error) {
	in, err := structType[In]()
	if err != nil {
		return Stream{}, err
	}
	if b.OnRow == nil {
		return Stream{}, errors.New("its Broadcast needs an OnRow function")
	}
	step.Broadcast = &function.BroadcastSide{Reads: in.Schema.Names(), InTimeOrder: b.InTimeOrder, TakesTombstones: b.OnTombstone != nil}
	step.Broadcast.Bind = func(input columnar.Schema) (func(*function.Call) function.BroadcastHandler, error) {
		reader, err := in.NewReader(input)
		return func(call *function.Call) function.BroadcastHandler {
			all := &AllKeys[K, Out]{call.BroadcastHandle(), call.Typed.(*Key[K, Out])}
			return func(batch *columnar.Batch, index int, tombstone bool) error {
				var row In
				if err := reader.Read(batch.Columns, index, reflect.ValueOf(&row).Elem()); err != nil {
					return err
				}
				if tombstone {
					return b.OnTombstone(all, row)
				}
				return b.OnRow(all, row)
			}
		}, err
	}
	return b.From.Stream, nil
}

// Both are reached only through interfaces, which the linter cannot follow into generic types.
var _, _ = Broadcast[int, int, int].declare, AllKeys[int, int]{}.broadcastHandle

type broadcastHandle = scope.BroadcastHandle

// AllKeys is the way from the broadcast side to the broadcast state, and to the
// partition's keys. It is valid during the call.
type AllKeys[K, Out any] struct {
	broadcastHandle
	key *Key[K, Out]
}

// Keys yields each of the partition's keys that has state or a timer, in an order
// that no crash changes. Each is valid for its turn of the loop, and can emit.
// State in a SQL table does not count.
func (a *AllKeys[K, Out]) Keys() iter.Seq[*Key[K, Out]] {
	return func(yield func(*Key[K, Out]) bool) {
		call := a.key.call
		for _, key := range call.Keys() {
			call.Key = append(call.Key[:0], key...)
			if !yield(a.key) {
				return
			}
		}
	}
}
