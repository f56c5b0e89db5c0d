package kafka

import (
	"slices"
	"sync"
	"sync/atomic"
	"weak"
)

// fetchBuffer holds fetched bytes, and is used again once its last holder has released it. One that is never
// released, as in an inbox that is dropped, is only garbage. Nil stands for bytes that are not used again.
type fetchBuffer struct {
	bytes   []byte
	holders atomic.Int32
	pool    *fetchBuffers
}

func (b *fetchBuffer) hold() *fetchBuffer {
	if b != nil {
		b.holders.Add(1)
	}
	return b
}

func (b *fetchBuffer) release() {
	if b == nil || b.holders.Add(-1) > 0 {
		return
	}
	b.pool.mu.Lock()
	defer b.pool.mu.Unlock()
	b.pool.spare = append(b.pool.spare, weak.Make(b))
}

// fetchBuffers refers to its spare buffers weakly, so they take no memory that garbage would not. A sync.Pool
// would count as live, and keep one of each size for each thread.
type fetchBuffers struct {
	mu    sync.Mutex
	spare []weak.Pointer[fetchBuffer]
}

// get returns a buffer with one holder, and with at most a quarter more room than was asked for.
func (p *fetchBuffers) get(size int) *fetchBuffer {
	p.mu.Lock()
	defer p.mu.Unlock()
	for i, spare := range slices.Backward(p.spare) { // the latest is the likeliest to be in a cache
		switch b := spare.Value(); {
		case b == nil:
			p.spare = slices.Delete(p.spare, i, i+1)
		case size <= cap(b.bytes) && cap(b.bytes) <= size+size/4:
			p.spare = slices.Delete(p.spare, i, i+1)
			b.bytes = b.bytes[:size]
			return b.hold()
		}
	}
	return (&fetchBuffer{bytes: make([]byte, size, size+size/8), pool: p}).hold()
}
