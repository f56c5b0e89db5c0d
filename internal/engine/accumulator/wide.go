package accumulator

import (
	"encoding/binary"
	"math/big"

	"github.com/varve-stream/varve/internal/state/keyed"
)

// wideSums keeps exact binary sums of any size in Bytes cells. They neither round nor overflow,
// so the order of what is added and taken away cannot matter.
type wideSums struct {
	cells   *keyed.Cells
	scratch []byte
	digit   big.Int
}

// wide is one sum, as little-endian int64 words: a header, and then digits from the lowest. A digit in
// place p is worth 2^(32p). It may be negative or exceed 32 bits, so that carries are rare. This is stored.
type wide []byte

// The header counts infinities, with NaN as one of each, and gives the first digit's place.
const (
	risesWord = iota
	fallsWord
	placeWord
	headerWords
)

const (
	digitBits = 32
	// largestDigit leaves room to add two digits.
	largestDigit = 1 << 61
)

func (w wide) word(i int) int64 { return int64(binary.LittleEndian.Uint64(w[8*i:])) }

func (w wide) add(i int, n int64) { binary.LittleEndian.PutUint64(w[8*i:], uint64(w.word(i)+n)) }

func (w wide) digits() int { return len(w)/8 - headerWords }

// reach returns a group's sum, which then has a digit in some place, and that digit's word.
func (s *wideSums) reach(id int32, place int) (wide, int) {
	w, lowest := wide(s.cells.Bytes(id)), place
	if w.digits() > 0 {
		lowest = int(w.word(placeWord))
	}
	if place >= lowest && place < lowest+w.digits() {
		return w, headerWords + place - lowest
	}
	first, end := min(lowest, place), max(lowest+w.digits(), place+1)
	s.scratch = append(s.scratch[:0], make([]byte, 8*(headerWords+end-first))...)
	if w.digits() > 0 {
		copy(s.scratch, w[:8*placeWord])
		copy(s.scratch[8*(headerWords+lowest-first):], w[8*headerWords:])
	}
	wide(s.scratch).add(placeWord, int64(first))
	s.cells.SetBytes(id, s.scratch)
	return s.cells.Bytes(id), headerWords + place - first
}

func (s *wideSums) addDigit(id int32, place int, digit int64) {
	if digit == 0 {
		return
	}
	w, at := s.reach(id, place)
	w.add(at, digit)
	if sum := w.word(at); magnitude(sum) >= largestDigit {
		w.add(at, -(sum >> digitBits << digitBits))
		s.addDigit(id, place+1, sum>>digitBits)
	}
}

// add adds sign * n * 2^exponent.
func (s *wideSums) add(id int32, sign int64, n uint64, exponent int) {
	place, shift := exponent>>5, uint(exponent&(digitBits-1))
	for _, digit := range [...]uint64{uint64(uint32(n << shift)), n << shift >> digitBits, n >> (64 - shift)} {
		if digit != 0 {
			s.addDigit(id, place, sign*int64(digit))
		}
		place++
	}
}

func (s *wideSums) addInfinities(id int32, rises, falls int64) {
	if rises != 0 || falls != 0 {
		w, _ := s.reach(id, 0)
		w.add(risesWord, rises)
		w.add(fallsWord, falls)
	}
}

func (s *wideSums) merge(id int32, other wide) {
	for i := range other.digits() {
		s.addDigit(id, int(other.word(placeWord))+i, other.word(headerWords+i))
	}
	if other.digits() > 0 {
		s.addInfinities(id, other.word(risesWord), other.word(fallsWord))
	}
}

func (s *wideSums) infinities(id int32) (rises, falls bool) {
	w := wide(s.cells.Bytes(id))
	return w.digits() > 0 && w.word(risesWord) != 0, w.digits() > 0 && w.word(fallsWord) != 0
}

// read gives the finite part of a sum as n * 2^exponent. The exponent is never positive, and is zero for a sum of integers.
func (s *wideSums) read(n *big.Int, id int32) (exponent int) {
	w := wide(s.cells.Bytes(id))
	n.SetInt64(0)
	for i := w.digits() - 1; i >= 0; i-- {
		n.Lsh(n, digitBits).Add(n, s.digit.SetInt64(w.word(headerWords+i)))
	}
	if w.digits() > 0 {
		exponent = digitBits * int(w.word(placeWord))
	}
	n.Lsh(n, uint(max(exponent, 0)))
	return min(exponent, 0)
}
