package scope

import (
	"github.com/varve-stream/varve/columnar"
	"github.com/varve-stream/varve/internal/state/keyed"
)

// Speller spells Go values as keys, and reads them back.
type Speller[T any] struct {
	Codec[T]
	Schema columnar.Schema
}

// Spell returns a value's spelling, which is valid until the next call with this scope.
func (sp *Speller[T]) Spell(s *Scope, value *T) []byte {
	columns := s.scratchFor(sp.Schema, sp)
	if err := sp.Write(value, columns); err != nil {
		panic(err) // the record's fault, like any panic in the call
	}
	s.subKey = keyed.AppendKey(s.subKey[:0], columns, 0)
	return s.subKey
}

// Parse reads what Spell or keyed.AppendKey spelt.
func (sp *Speller[T]) Parse(s *Scope, spelt []byte) (value T) {
	columns := s.scratchFor(sp.Schema, sp)
	keyed.ReadKey(spelt, columns)
	if err := sp.Read(columns, &value); err != nil {
		panic(err)
	}
	return value
}

// scratchFor returns empty columns that belong to this partition and one user.
func (s *Scope) scratchFor(schema columnar.Schema, user any) []*columnar.Column {
	if s.scratch[user] == nil {
		s.scratch[user] = columnar.NewBatch(schema)
	}
	s.scratch[user].Truncate(0)
	return s.scratch[user].Columns
}
