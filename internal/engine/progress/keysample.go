package progress

import (
	"math"
	"slices"
	"strconv"

	"github.com/zeebo/xxh3"

	"github.com/varve-stream/varve/columnar"
	"github.com/varve-stream/varve/internal/encoding/jsoncodec"
	"github.com/varve-stream/varve/internal/engine/op"
	"github.com/varve-stream/varve/internal/state/keyed"
)

// A node whose keys a producer has placed keeps, in each partition, the few with the smallest hashes.
// If the promise is false, the smallest of all are soon among those of two partitions, whatever placed them.

// sampleKeys is the size of each part of a KeySample.
const sampleKeys = 12

// KeySample holds the keys with the smallest hashes. Since keys may stop coming,
// it has those since the last epoch, and those before that, as well as those of all time.
type KeySample struct {
	Ever     smallestKeys `json:"ever,omitempty"`
	Previous smallestKeys `json:"previous,omitempty"`
	Recent   smallestKeys `json:"recent,omitempty"`
}

// smallestKeys is in order of hash. It is replaced and never changed, so clocks can share it.
type smallestKeys []SampledKey

// SampledKey is one of a sample.
type SampledKey struct {
	Hash uint64 `json:"hash"`
	// Text is empty for a private node.
	Text string `json:"text,omitempty"`
}

func (s smallestKeys) largest() uint64 {
	if len(s) < sampleKeys {
		return math.MaxUint64
	}
	return s[len(s)-1].Hash
}

func (s smallestKeys) find(hash uint64) (at int, found bool) {
	for at < len(s) && s[at].Hash < hash {
		at++
	}
	return at, at < len(s) && s[at].Hash == hash
}

func (s smallestKeys) with(key SampledKey) smallestKeys {
	at, found := s.find(key.Hash)
	if found || at == sampleKeys {
		return s
	}
	return slices.Concat(s[:at], smallestKeys{key}, s[at:min(len(s), sampleKeys-1)])
}

// All may hold a key more than once.
func (s KeySample) All() []SampledKey { return slices.Concat(s.Ever, s.Previous, s.Recent) }

// Sampler keeps the sample of one node.
type Sampler struct {
	KeySample
	by      []string
	private bool
	// A null key matches nothing in a join, so it may be anywhere.
	skipsNull bool
	key       []*columnar.Column
	spelt     []byte
}

// NewSampler returns nil for a node that relies on no promise.
func NewSampler(by []string, private, skipsNull bool) *Sampler {
	if len(by) == 0 {
		return nil
	}
	return &Sampler{by: by, private: private, skipsNull: skipsNull, key: make([]*columnar.Column, len(by))}
}

// Observe takes the rows that reach the node.
func (k *Sampler) Observe(in *op.Batch) {
	for i, name := range k.by {
		k.key[i] = in.Column(name)
	}
	first, limit := k.key[0], k.Recent.largest()
	isPlain := len(k.key) == 1 && !slices.Contains(first.Nulls, true)
	switch {
	case isPlain && len(first.Ints) == in.Rows && !first.HasClamped():
		for row, n := range first.Ints {
			if hash := hashInt(n); hash < limit {
				limit = k.add(hash, row)
			}
		}
	case isPlain && first.Type.Kind == columnar.String:
		for row := range in.Rows {
			if hash := xxh3.Hash(first.Bytes(row)); hash < limit {
				limit = k.add(hash, row)
			}
		}
	default:
		for row := range in.Rows {
			if hash := k.hash(row); hash < limit {
				limit = k.add(hash, row)
			}
		}
	}
}

// hash is stored, and so is hashInt.
func (k *Sampler) hash(row int) uint64 {
	if first := k.key[0]; len(k.key) == 1 && !first.IsNull(row) && !first.IsClamped(row) {
		if len(first.Ints) > row {
			return hashInt(first.Ints[row])
		} else if first.Type.Kind == columnar.String {
			return xxh3.Hash(first.Bytes(row))
		}
	}
	k.spelt = keyed.AppendKey(k.spelt[:0], k.key, row)
	return xxh3.HashSeed(k.spelt, 2)
}

// hashInt gives no two integers one hash.
func hashInt(n int64) uint64 {
	const odd = 0x9e3779b97f4a7c15
	hash := (uint64(n) + odd) * odd
	return (hash ^ hash>>32) * odd
}

// add returns the new limit. One among the smallest ever is also among the smallest since any time.
func (k *Sampler) add(hash uint64, row int) uint64 {
	if _, found := k.Recent.find(hash); found || k.skipsNull && slices.ContainsFunc(k.key, func(c *columnar.Column) bool { return c.IsNull(row) }) {
		return k.Recent.largest()
	}
	key := SampledKey{Hash: hash}
	if text, isNull := jsoncodec.AppendKey(nil, k.key, row); !k.private {
		key.Text = strconv.Quote(op.Shorten(string(text), 60))
		if isNull {
			key.Text = "null"
		}
	}
	k.Ever, k.Recent = k.Ever.with(key), k.Recent.with(key)
	return k.Recent.largest()
}

// EndEpoch takes nil.
func (k *Sampler) EndEpoch() {
	if k != nil && len(k.Recent) > 0 {
		k.Previous, k.Recent = k.Recent, nil
	}
}

// KeyHashes returns what partitions compare at an epoch, by node.
func (c Clock) KeyHashes() map[string][]uint64 {
	hashes := map[string][]uint64{}
	for node, sample := range c.Keys {
		for _, key := range sample.All() {
			hashes[node] = append(hashes[node], key.Hash)
		}
		slices.Sort(hashes[node])
		hashes[node] = slices.Compact(hashes[node])
	}
	return hashes
}
