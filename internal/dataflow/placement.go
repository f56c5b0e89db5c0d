package dataflow

import (
	"encoding/binary"
	"fmt"
	"hash/crc32"
	"hash/fnv"
	"math"
)

// partitioners are the ways in which common producers place a key.
var partitioners = []struct {
	name  string
	place func(key []byte, partitions int32) int32
}{
	{"murmur2, as Java and franz-go do", func(key []byte, n int32) int32 { return int32(murmur2(key)&math.MaxInt32) % n }},
	{"CRC-32, as librdkafka does", func(key []byte, n int32) int32 { return int32(crc32.ChecksumIEEE(key) % uint32(n)) }},
	{"FNV-1a, as Sarama does", func(key []byte, n int32) int32 {
		hash := fnv.New32a()
		hash.Write(key)
		place := int32(hash.Sum32()) % n
		return max(place, -place)
	}},
}

// Partitioners are the names of partitioners, in order.
var Partitioners = []string{"murmur2", "crc32", "fnv1a"}

// PlaceKey returns where the partitioner at some place in Partitioners puts a record's key.
func PlaceKey(partitioner int, key []byte, partitions int32) int32 {
	return partitioners[partitioner].place(key, partitions)
}

// placementCheck catches a join's inputs that are promised to be copartitioned
// and are written with different partitioners. One partition cannot see a key
// that went elsewhere, but it can see which hash brought its own keys here.
type placementCheck struct {
	site  *site
	sides [2]evidence
}

type evidence struct {
	keys map[string]bool
	// ruledOut has a bit for each partitioner that would have put one of the keys elsewhere.
	ruledOut uint
	topic    string
	enough   bool
}

func newPlacementCheck(at *site) *placementCheck {
	return &placementCheck{at, [2]evidence{{keys: map[string]bool{}}, {keys: map[string]bool{}}}}
}

func (c *placementCheck) observe(side int, in *rows) error {
	if c == nil || c.sides[side].enough || in.origin == nil {
		return nil
	}
	p, e, keys := c.site.partition, &c.sides[side], in.Column(keyColumn)
	count := p.env.Counts[p.topic]
	for row := 0; row < in.Rows && count > 1 && !e.enough; row++ {
		if keys.IsNull(row) {
			continue
		}
		for i, partitioner := range partitioners {
			if partitioner.place(keys.Bytes(row), count) != p.env.Partition {
				e.ruledOut |= 1 << i
			}
		}
		// Enough keys that a partitioner fits them all by chance less than once in a million.
		e.keys[string(keys.Bytes(row))], e.topic = true, p.topic
		e.enough = math.Pow(float64(count), float64(len(e.keys))) >= 1e6
	}
	left, right := c.sides[0].partitioner(), c.sides[1].partitioner()
	if left == "" || right == "" || c.sides[0].ruledOut|c.sides[1].ruledOut != 1<<len(partitioners)-1 {
		return nil
	}
	return fmt.Errorf("node %q promises that its inputs are copartitioned, but topic %q places keys by %s, and %q by %s, so matches are being missed: remove copartitioned",
		c.site.Name, c.sides[0].topic, left, c.sides[1].topic, right)
}

func (e evidence) partitioner() string {
	for i, partitioner := range partitioners {
		if e.enough && e.ruledOut&(1<<i) == 0 {
			return partitioner.name
		}
	}
	return ""
}

// murmur2 is MurmurHash2 with Kafka's seed. franz-go does not export its own.
func murmur2(key []byte) uint32 {
	const seed, multiplier = 0x9747b28c, 0x5bd1e995
	hash := seed ^ uint32(len(key))
	for ; len(key) >= 4; key = key[4:] {
		word := binary.LittleEndian.Uint32(key) * multiplier
		hash = hash*multiplier ^ (word^word>>24)*multiplier
	}
	for i, b := range key {
		hash ^= uint32(b) << (8 * i)
	}
	if len(key) > 0 {
		hash *= multiplier
	}
	hash = (hash ^ hash>>13) * multiplier
	return hash ^ hash>>15
}
