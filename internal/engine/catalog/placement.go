package catalog

import (
	"hash/crc32"
	"hash/fnv"

	"github.com/zeebo/xxh3"

	"github.com/varve-stream/varve/columnar"
	"github.com/varve-stream/varve/internal/base/record"
	"github.com/varve-stream/varve/internal/encoding/jsoncodec"
	"github.com/varve-stream/varve/internal/engine/exchange"
	"github.com/varve-stream/varve/internal/state/keyed"
)

// Placement says which partition has a key.
type Placement struct {
	// By are the places, in the key, of the columns that decide. With none, a key can be anywhere unless it is Hashed.
	By []int
	// Hashed says that the job placed the keys itself. Otherwise a producer did, in the topic.
	Hashed bool
	Topic  string
}

// Guess returns a key's partition: for certain if Hashed, and otherwise where Java's producer would put it.
func (p Placement) Guess(key []*columnar.Column, row int, partitions int32) int32 {
	return p.Place(0, key, row, partitions)
}

// Place is Guess for a producer with the partitioner at some place in Partitioners.
func (p Placement) Place(partitioner int, key []*columnar.Column, row int, partitions int32) int32 {
	var by []*columnar.Column
	for _, at := range p.By {
		by = append(by, key[at])
	}
	if p.Hashed {
		return int32(exchange.PartitionOf(keyed.AppendKey(nil, by, row), int(max(1, partitions))))
	}
	text, _ := jsoncodec.AppendKey(nil, by, row)
	return PlaceKey(partitioner, text, max(1, partitions))
}

// Rank orders keys for scans and slices, the same way in every process and at every epoch.
func Rank(spelt []byte) uint64 { return xxh3.HashSeed(spelt, 1) }

// partitioners are the ways in which common producers place a key.
var partitioners = []struct {
	name  string
	place func(key []byte, partitions int32) int32
}{
	{"murmur2, as Java and franz-go do", record.PlaceKey},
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

// DescribePartitioner names the one at some place in Partitioners, and who uses it.
func DescribePartitioner(partitioner int) string { return partitioners[partitioner].name }
