// Package protostate keeps Protobuf messages as state. They evolve by Protobuf's own rules.
//
//	var account = protostate.Value[*pb.Account]("account")
//
//	account.Of(k).Get().Cents += bid.Cents
package protostate

import (
	"google.golang.org/protobuf/proto"

	"github.com/varve-stream/varve/internal/scope"
	"github.com/varve-stream/varve/state"
)

// Encoding stores the messages of a list, map or other state in Protobuf's wire format.
func Encoding[M proto.Message]() state.Option {
	// Partial, because the zero message may lack required fields.
	return state.Encoding(
		func(message M) ([]byte, error) {
			return proto.MarshalOptions{Deterministic: true, AllowPartial: true}.Marshal(message)
		},
		func(data []byte) (M, error) {
			message := zero[M]()
			return message, proto.UnmarshalOptions{AllowPartial: true}.Unmarshal(data, message)
		})
}

func zero[M proto.Message]() M {
	var none M
	return none.ProtoReflect().New().Interface().(M)
}

type declared = scope.Declared

// ValueState is one message per key.
type ValueState[M proto.Message] struct {
	declared
	value *state.ValueState[M]
}

// Value declares one message per key. M is a pointer to a generated type.
func Value[M proto.Message](name string, options ...state.Option) *ValueState[M] {
	value := state.Value[M](name, append([]state.Option{Encoding[M]()}, options...)...)
	return &ValueState[M]{scope.Declare(scope.Declarations(value)...), value}
}

// Of returns the current key's message.
func (v *ValueState[M]) Of(k state.Key) Cell[M] { return Cell[M]{v.value.Of(k)} }

// Cell is one key's message. It is valid during the call.
type Cell[M proto.Message] struct{ cell state.Cell[M] }

// Get returns the live message. If there is none it starts as the zero message,
// and is stored only if the call changes it.
func (c Cell[M]) Get() M {
	if message := c.cell.Get(); message != nil {
		return *message
	}
	return *c.cell.OrDefault(zero[M]())
}

// Set replaces the message. Nil stands for the zero message.
func (c Cell[M]) Set(message M) {
	if !message.ProtoReflect().IsValid() {
		message = zero[M]()
	}
	c.cell.Set(message)
}

// Clear removes the message.
func (c Cell[M]) Clear() { c.cell.Clear() }

// ReadOnly returns the cell for reading alone, which saves encoding it again.
// An absent message is nil there, whose getters give the zero message's values.
func (c Cell[M]) ReadOnly() state.CellView[M] { return c.cell.ReadOnly() }
