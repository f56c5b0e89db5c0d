package accumulator

import (
	"cmp"
	"encoding/binary"
	"math"
	"math/bits"
	"slices"
	"sort"

	"github.com/zeebo/xxh3"

	"github.com/varve-stream/varve/columnar"
	"github.com/varve-stream/varve/internal/engine/op"
	"github.com/varve-stream/varve/internal/state/keyed"
)

func planSketch(call Call) (Function, error) {
	f := call.inOneCell(op.BytesType)
	f.Result, f.Of = op.Int64Type, call.Argument
	return f, nil
}

func newSketch(_ Call, s Store) Accumulator { return &sketch{inCells: s.inCells()} }

// sketch estimates how many distinct values a group has had. A cell holds their sorted hashes while those are few, and
// then HyperLogLog's registers, whose standard error is 1.04 / sqrt(registers). The layout and the hash are stored.
type sketch struct {
	inCells
	spelt, grown []byte
}

const (
	registerBits = 12
	registers    = 1 << registerBits
	mostHashes   = 256
)

func (s *sketch) Update(ids []int32, operands []*columnar.Column) {
	for row, id := range ids {
		if !operands[0].IsNull(row) {
			s.spelt = keyed.AppendKey(s.spelt[:0], operands, row)
			s.add(id, xxh3.Hash(s.spelt))
		}
	}
}

func hashAt(hashes []byte, i int) uint64 { return binary.LittleEndian.Uint64(hashes[8*i:]) }

func (s *sketch) add(id int32, hash uint64) {
	held := s.cells.Bytes(id)
	if len(held) == registers {
		raise(held, hash)
		return
	}
	at, found := sort.Find(len(held)/8, func(i int) int { return cmp.Compare(hash, hashAt(held, i)) })
	switch {
	case found:
	case len(held)/8 == mostHashes:
		raise(s.registersOf(id), hash)
	default:
		s.grown = append(binary.LittleEndian.AppendUint64(append(s.grown[:0], held[:8*at]...), hash), held[8*at:]...)
		s.cells.SetBytes(id, s.grown)
	}
}

// raise has a hash's first bits choose a register, which keeps the longest run of zeros that has followed, plus one.
func raise(held []byte, hash uint64) {
	at := hash >> (64 - registerBits)
	held[at] = max(held[at], byte(bits.LeadingZeros64(hash<<registerBits|1<<(registerBits-1))+1))
}

// registersOf turns a group's hashes into registers, if it has not already.
func (s *sketch) registersOf(id int32) []byte {
	if hashes := s.cells.Bytes(id); len(hashes) != registers {
		s.grown = append(s.grown[:0], make([]byte, registers)...)
		for i := range len(hashes) / 8 {
			raise(s.grown, hashAt(hashes, i))
		}
		s.cells.SetBytes(id, s.grown)
	}
	return s.cells.Bytes(id)
}

func (s *sketch) Merge(ids []int32, partial []*columnar.Column) {
	for row, id := range ids {
		other := partial[0].Bytes(row)
		if len(other) != registers {
			for i := range len(other) / 8 {
				s.add(id, hashAt(other, i))
			}
			continue
		}
		held := s.registersOf(id)
		for i, run := range other {
			held[i] = max(held[i], run)
		}
	}
}

func (s *sketch) Evaluate(into *columnar.Column, ids []int32) {
	for _, id := range ids {
		if held := s.cells.Bytes(id); len(held) == registers {
			into.Ints = append(into.Ints, max(mostHashes+1, estimate(held)))
		} else {
			into.Ints = append(into.Ints, int64(len(held)/8))
		}
	}
}

// estimate is Ertl's estimator (2017), which needs no table of biases. No count comes near to filling a register.
func estimate(held []byte) int64 {
	var counts [256]int
	for _, run := range held {
		counts[run]++
	}
	var sum float64
	for _, count := range slices.Backward(counts[1:64]) {
		sum = (sum + float64(count)) / 2
	}
	empty := float64(counts[0]) / registers
	sum += registers * empty
	for weight := float64(registers); empty > 0 && empty < 1; weight *= 2 {
		empty *= empty
		sum += empty * weight
	}
	return int64(math.Round(registers * registers / (2 * math.Ln2 * sum)))
}
