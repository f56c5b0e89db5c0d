package jsoncodec_test

import (
	"bytes"
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/varve-stream/varve/columnar"
	"github.com/varve-stream/varve/internal/encoding/jsoncodec"
)

const (
	benchRows  = 4096
	allOfBid   = "auction: int64, bidder: int64, price: int64, channel: string, url: string, at: timestamp(ms)"
	twoOfBid   = "auction: int64, price: int64"
	bidPattern = `{"auction":%d,"bidder":%d,"price":%d,"channel":%q,"url":"https://example.com/item/%06d","at":%d}`

	nexmarkColumns = "auction: int64, bidder: int64, price: int64, at: int64, extra: string"
	nexmarkPattern = `{"auction":%d,"bidder":%d,"price":%d,"channel":"android","url":"https://example.com/qwertyuiopasdf/item.htm",` +
		`"at":%d,"extra":"qwertyuiopasdfghjklzxcvbnmqwertyuiopasdfghjklzxc"}`
	mixedPattern  = `{"auction":%d,"open":true,"bidder":null,"rate":%d.25,"price":-%d,"url":"a \"quoted\" café","at":%d}`
	nestedPattern = `{"auction":%d,"source":{"connector":"postgresql","name":"shop","transaction":%d,"table":"customer_orders"},"price":%d,"at":%d}`
)

var bidSchema = structOf("auction", int64Schema, "bidder", int64Schema, "price", int64Schema,
	"channel", stringSchema, "url", stringSchema, "at", named("int64", "io.debezium.time.Timestamp"))

// bids returns records of six fields and about 128 bytes, whose values vary in length.
func bids() [][]byte {
	random := rand.New(rand.NewPCG(1, 2))
	channels := []string{"web", "mobile", "partner", "newsletter"}
	records := make([][]byte, benchRows)
	for i := range records {
		records[i] = fmt.Appendf(nil, bidPattern, random.IntN(1e6), random.IntN(1e5), random.IntN(1e5),
			channels[random.IntN(len(channels))], random.IntN(1e6), 1700000000000+int64(i))
	}
	return records
}

// filled returns records whose pattern takes three numbers that vary in length, and a time.
func filled(pattern string) [][]byte {
	random := rand.New(rand.NewPCG(1, 2))
	records := make([][]byte, benchRows)
	for i := range records {
		records[i] = fmt.Appendf(nil, pattern, random.IntN(1e6), random.IntN(1e5), random.IntN(1e7), 1700000000000+int64(i))
	}
	return records
}

func BenchmarkDecode(b *testing.B) {
	plain, sparse := bids(), bids()
	for i := 0; i < len(sparse); i += 2 {
		sparse[i] = bytes.Replace(sparse[i], []byte(`"bidder"`), []byte(`"guest"`), 1)
	}
	enveloped := bids()
	for i, bid := range enveloped {
		enveloped[i] = []byte(envelope(bidSchema, string(bid)))
	}
	for _, c := range []struct {
		name, schema string
		records      [][]byte
	}{
		{"two of six", twoOfBid, plain}, {"six of six", allOfBid, plain}, {"changing names", twoOfBid, sparse},
		{"in an envelope", allOfBid, enveloped}, {"nexmark", nexmarkColumns, filled(nexmarkPattern)},
		{"few plain values", twoOfBid, filled(mixedPattern)}, {"nested", twoOfBid, filled(nestedPattern)},
	} {
		b.Run(c.name, func(b *testing.B) {
			batch := newBatch(b, c.schema)
			decoder := jsoncodec.Options{Declared: newBatch(b, allOfBid).Schema}.NewDecoder(batch.Schema)
			b.SetBytes(int64(len(bytes.Join(c.records, nil)) / benchRows))
			b.ReportAllocs()
			for b.Loop() {
				if batch.Rows == benchRows {
					batch.Truncate(0)
				}
				if err := decoder.Decode(c.records[batch.Rows], batch); err != nil {
					b.Fatal(err)
				}
			}
		})
	}
}

// BenchmarkStandardLibrary is a yardstick for the machine.
func BenchmarkStandardLibrary(b *testing.B) {
	records := bids()
	var bid struct{ Auction, Price int64 }
	for row := 0; b.Loop(); row++ {
		if err := json.Unmarshal(records[row%benchRows], &bid); err != nil {
			b.Fatal(err)
		}
	}
}

func BenchmarkAppendRow(b *testing.B) {
	for _, c := range []struct {
		name, schema string
		records      [][]byte
	}{
		{"six", allOfBid, bids()}, {"nexmark", nexmarkColumns, filled(nexmarkPattern)},
		{"decimal", "auction: int64, price: decimal(18,3)", bids()},
	} {
		b.Run(c.name, func(b *testing.B) {
			batch := newBatch(b, c.schema)
			decoder, encoder := jsoncodec.NewDecoder(batch.Schema), jsoncodec.NewEncoder(batch.Schema)
			for _, record := range c.records {
				require.NoError(b, decoder.Decode(record, batch))
			}
			var out []byte
			b.ReportAllocs()
			for row := 0; b.Loop(); row++ {
				out = encoder.AppendRow(out[:0], batch.Columns, row%benchRows)
			}
		})
	}
}

func newBatch(t testing.TB, columns string) *columnar.Batch {
	t.Helper()
	schema, err := columnar.ParseSchema(columns)
	require.NoError(t, err)
	return columnar.NewBatch(schema)
}
