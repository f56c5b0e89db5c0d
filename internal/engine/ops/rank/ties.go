package rank

import (
	"bytes"

	"github.com/varve-stream/varve/columnar"
	"github.com/varve-stream/varve/internal/state/keyed"
)

// tieBreaker orders rows by all their values. It is for a stream whose rows have no
// order of their own, as after a distinct, so that the order in which they come never shows.
type tieBreaker struct{ first, second []byte }

func (b *tieBreaker) compare(columns []*columnar.Column, x, y int) int {
	return b.compareAcross(columns, x, columns, y)
}

func (b *tieBreaker) compareAcross(first []*columnar.Column, x int, second []*columnar.Column, y int) int {
	b.first, b.second = keyed.AppendKey(b.first[:0], first, x), keyed.AppendKey(b.second[:0], second, y)
	return bytes.Compare(b.first, b.second)
}
