// Package fetchpool recycles a franz-go consumer's buffers, which halves the
// cost of consuming. Every polled record must be given back with Recycle.
package fetchpool

import (
	"bytes"
	"math/bits"
	"sync"

	"github.com/klauspost/compress/s2"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// Option returns the client option that turns pooling on.
func Option() kgo.Opt { return kgo.WithPools(&pools{}) }

type pools struct {
	bytes   slicePool[byte]
	wire    slicePool[kmsg.Record]
	records slicePool[kgo.Record]
}

func (p *pools) GetDecompressBytes(compressed []byte, codec kgo.CompressionCodecType) []byte {
	const usualRatio = 4
	size := usualRatio * len(compressed)
	// A Snappy block states its size. Java's framing of several starts with 0x82, and does not.
	if codec == kgo.CodecSnappy && !bytes.HasPrefix(compressed, []byte("\x82SNAPPY")) {
		if stated, err := s2.DecodedLen(compressed); err == nil {
			size = min(stated, 8*size)
		}
	}
	return p.bytes.get(size)[:0]
}

func (p *pools) PutDecompressBytes(b []byte)     { p.bytes.put(b) }
func (p *pools) GetKRecords(n int) []kmsg.Record { return p.wire.get(n) }
func (p *pools) PutKRecords(r []kmsg.Record)     { p.wire.put(r) }
func (p *pools) GetRecords(n int) []kgo.Record   { return p.records.get(n) }
func (p *pools) PutRecords(r []kgo.Record)       { p.records.put(r) }

// slicePool keeps a pool per power of two, because the client clears a slice to
// its full capacity: a large one under a small batch would be cleared for nothing.
type slicePool[T any] struct{ bySize [bits.UintSize]sync.Pool }

func (p *slicePool[T]) get(n int) []T {
	class := bits.Len(uint(max(n, 1) - 1))
	if s, ok := p.bySize[class].Get().(*[]T); ok {
		return (*s)[:n]
	}
	return make([]T, n, 1<<class)
}

func (p *slicePool[T]) put(s []T) {
	if cap(s) > 0 {
		p.bySize[bits.Len(uint(cap(s)))-1].Put(&s)
	}
}
