package dataflow

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/zeebo/xxh3"

	"github.com/varve-stream/varve/columnar"
	"github.com/varve-stream/varve/internal/encoding/jsoncodec"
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
type smallestKeys []sampledKey

type sampledKey struct {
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

func (s smallestKeys) with(key sampledKey) smallestKeys {
	at, found := s.find(key.Hash)
	if found || at == sampleKeys {
		return s
	}
	return slices.Concat(s[:at], smallestKeys{key}, s[at:min(len(s), sampleKeys-1)])
}

func (s KeySample) all() []sampledKey { return slices.Concat(s.Ever, s.Previous, s.Recent) }

type keySampler struct {
	KeySample
	site *site
	// A null key matches nothing in a join, so it may be anywhere.
	skipsNull bool
	key       []*columnar.Column
	spelt     []byte
}

// newKeySampler returns nil for a node that relies on no promise.
func newKeySampler(at *site) *keySampler {
	if len(at.promisedKey) == 0 {
		return nil
	}
	_, isJoin := at.Step.(*Join)
	return &keySampler{site: at, skipsNull: isJoin, key: make([]*columnar.Column, len(at.promisedKey))}
}

// reliesOnPromise reports whether a keyed node that runs where its rows are has only someone's word for that.
func (n *node) reliesOnPromise() bool {
	shape, stateful := n.shape()
	_, hashed := n.inputs[0].hashedBy()
	return stateful && !shape.Unkeyed && !hashed
}

func (k *keySampler) observe(in *rows) {
	for i, name := range k.site.promisedKey {
		k.key[i] = in.Column(name)
	}
	first, limit := k.key[0], k.Recent.largest()
	isPlain := len(k.key) == 1 && !slices.Contains(first.Nulls, true)
	switch {
	case isPlain && len(first.Ints) == in.Rows:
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
func (k *keySampler) hash(row int) uint64 {
	if first := k.key[0]; len(k.key) == 1 && !first.IsNull(row) {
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
func (k *keySampler) add(hash uint64, row int) uint64 {
	if _, found := k.Recent.find(hash); found || k.skipsNull && slices.ContainsFunc(k.key, func(c *columnar.Column) bool { return c.IsNull(row) }) {
		return k.Recent.largest()
	}
	key := sampledKey{Hash: hash}
	if text, isNull := jsoncodec.AppendKey(nil, k.key, row); !k.site.Private {
		if key.Text = strconv.Quote(shorten(string(text), 60)); isNull {
			key.Text = "null"
		}
	}
	k.Ever, k.Recent = k.Ever.with(key), k.Recent.with(key)
	return k.Recent.largest()
}

// endEpoch takes nil.
func (k *keySampler) endEpoch() {
	if k != nil && len(k.Recent) > 0 {
		k.Previous, k.Recent = k.Recent, nil
	}
}

// KeyHashes returns what partitions compare at an epoch, by node.
func (c Clock) KeyHashes() map[string][]uint64 {
	hashes := map[string][]uint64{}
	for node, sample := range c.Keys {
		for _, key := range sample.all() {
			hashes[node] = append(hashes[node], key.Hash)
		}
		slices.Sort(hashes[node])
		hashes[node] = slices.Compact(hashes[node])
	}
	return hashes
}

// CheckHomes names a key that two partitions have had. It takes each partition's clock.
func (p *Plan) CheckHomes(clocks []Clock) error {
	for _, n := range p.nodes {
		homes := map[uint64]int{}
		for partition := 0; partition < len(clocks) && len(n.promisedKey) > 0; partition++ {
			for _, key := range slices.Concat(clocks[partition].Keys[n.Name].all(), clocks[partition].Keys[n.RenamedFrom].all()) {
				if home, known := homes[key.Hash]; known && home != partition {
					return n.refuseSplitKey(cmp.Or(key.Text, "that is private"), home, partition)
				}
				homes[key.Hash] = partition
			}
		}
	}
	return nil
}

func (n *node) refuseSplitKey(key string, one, other int) error {
	promise, harm := "partitioned_by", "it has two results"
	if _, isJoin := n.Step.(*Join); isJoin {
		promise, harm = "copartitioned", "matches are being missed"
	}
	return fmt.Errorf("node %q has had the key %s in partitions %d and %d of topic %s, so %s: the producers do not place (%[8]s) as %[7]s promises. "+
		"Remove %[7]s, and then go back to the latest complete epoch with `rescale` or, if `epochs` lists none, start the job over with `reset`",
		n.Name, key, one, other, strings.Join(n.out.topics, " and "), harm, promise, strings.Join(n.promisedKey, ", "))
}
