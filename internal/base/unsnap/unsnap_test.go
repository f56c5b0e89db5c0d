//go:build linux || darwin

package unsnap

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"math/rand/v2"
	"testing"

	"github.com/klauspost/compress/s2"

	"github.com/varve-stream/varve/internal/testrig/fence"
)

const mostBytes = 16 << 10

// check decodes beside unmapped pages, at both ends, and reports whether s2 was not needed.
func check(t testing.TB, blocks, plains []byte, block []byte) (alone bool) {
	size, err := s2.DecodedLen(block)
	if err != nil || size > len(plains) || len(block) > len(blocks) {
		return false
	}
	want, wantErr := s2.Decode(nil, block)
	for _, at := range [][2][]byte{{plains[:size:size], append(blocks[:0], block...)}, {plains[len(plains)-size:], fence.AtEnd(blocks, block)}} {
		clear(at[0])
		if alone = available && decode(at[0], at[1]); alone && (wantErr != nil || !bytes.Equal(at[0], want)) {
			t.Fatalf("%q gives %q, and s2 gives %q, %v", block, at[0], want, wantErr)
		}
		if err := Decode(at[0], at[1]); (err == nil) != (wantErr == nil) || err == nil && !bytes.Equal(at[0], want) {
			t.Fatalf("%q gives %q, %v, and s2 gives %q, %v", block, at[0], err, want, wantErr)
		}
	}
	return alone
}

// randomBlock has elements of every kind and spelling, including those that no encoder chooses.
func randomBlock(random *rand.Rand) []byte {
	var elements []byte
	written := 0
	for range random.IntN(200) {
		size, offset := 1+random.IntN(64), 1+random.IntN(max(1, min(written, 1<<random.IntN(14))))
		switch kind := random.IntN(4); {
		case kind == literal || written == 0:
			if extra := random.IntN(12); size <= longLiteral && extra > 3 {
				elements = append(elements, byte(size-1)<<2)
			} else {
				size, extra = 1+random.IntN(256), extra%4
				elements = append(elements, []byte{byte(longLiteral+extra) << 2, byte(size - 1), 0, 0, 0}[:2+extra]...)
			}
			for range size {
				elements = append(elements, byte(random.Uint32()))
			}
		case kind == copy1:
			size, offset = 4+size%8, min(offset, 2047)
			elements = append(elements, byte(offset>>8<<5|(size-4)<<2|copy1), byte(offset))
		case kind == copy2:
			elements = binary.LittleEndian.AppendUint16(append(elements, byte(size-1)<<2|copy2), uint16(offset))
		default:
			elements = binary.LittleEndian.AppendUint32(append(elements, byte(size-1)<<2|copy4), uint32(offset))
		}
		written += size
	}
	return append(binary.AppendUvarint(nil, uint64(written)), elements...)
}

func TestItDecodesAsS2Does(t *testing.T) {
	blocks, plains, random := fence.Pages(t, mostBytes), fence.Pages(t, mostBytes), rand.New(rand.NewPCG(1, 2))
	for range 3000 {
		block := randomBlock(random)
		if alone := check(t, blocks, plains, block); available && !alone {
			t.Fatalf("%q is left to s2", block)
		}
		check(t, blocks, plains, block[:random.IntN(len(block))])
		for range 3 {
			block[random.IntN(len(block))] = byte(random.Uint32())
			check(t, blocks, plains, block)
		}
	}
	check(t, blocks, plains, s2.Encode(nil, records(50))) //nolint:staticcheck // only it makes the repeats that S2 adds to Snappy
}

func FuzzDecode(f *testing.F) {
	blocks, plains := fence.Pages(f, mostBytes), fence.Pages(f, mostBytes)
	f.Add(s2.EncodeSnappy(nil, records(5)))
	f.Fuzz(func(t *testing.T, block []byte) { check(t, blocks, plains, block) })
}

func records(count int) (all []byte) {
	random := rand.New(rand.NewPCG(1, 2))
	for i := range count {
		all = fmt.Appendf(all, `{"id":%d,"user":%d,"price":%d,"url":"https://example.com/%x/item.htm","at":%d,"token":"%x%x"}`,
			i/7, random.IntN(1000), random.IntN(1e6), random.Uint32(), int64(17e11)+int64(i), random.Uint64(), random.Uint64())
	}
	return all
}

func BenchmarkDecode(b *testing.B) {
	plain := records(4000)
	block := s2.EncodeSnappy(nil, plain)
	for name, decode := range map[string]func() error{
		"ours": func() error { return Decode(plain, block) },
		"s2":   func() error { _, err := s2.Decode(plain, block); return err },
	} {
		b.Run(name, func(b *testing.B) {
			b.SetBytes(int64(len(plain)))
			for b.Loop() {
				if err := decode(); err != nil {
					b.Fatal(err)
				}
			}
		})
	}
}
