package kafkabatch

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"fmt"
	"hash/crc32"
	"math/rand/v2"
	"reflect"
	"slices"
	"testing"

	"github.com/klauspost/compress/s2"
	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/varve-stream/varve/internal/base/record"
)

func seal(batch kmsg.RecordBatch) []byte {
	batch.Magic = currentMagic
	data := batch.AppendTo(nil)
	binary.BigEndian.PutUint32(data[lengthAt:], uint32(len(data)-lengthEnd))
	binary.BigEndian.PutUint32(data[magicAt+1:], crc32.Checksum(data[checkedAt:], castagnoli))
	return data
}

func appendRecord(to []byte, r kmsg.Record) []byte {
	body := r.AppendTo(nil)[1:]
	return append(binary.AppendVarint(to, int64(len(body))), body...)
}

// randomLog has every codec, three producers whose transactions overlap, and gaps that compaction left.
// It returns the records that a reader should get, and the offset after them.
func randomLog(t testing.TB, random *rand.Rand) (answer kmsg.FetchResponseTopicPartition, committed []record.In, end int64) {
	text := func() []byte {
		if random.IntN(5) == 0 {
			return nil
		}
		return bytes.Repeat([]byte{byte(random.Uint32())}, random.IntN(300))
	}
	var open [3][]record.In
	firsts := map[int64]int64{}
	finish := func(producer int64) {
		first, isOpen := firsts[producer]
		if !isOpen {
			return
		}
		commits := random.IntN(2)
		if commits == 1 {
			committed = append(committed, open[producer]...)
		} else {
			answer.AbortedTransactions = slices.Insert(answer.AbortedTransactions, 0, kmsg.FetchResponseTopicPartitionAbortedTransaction{ProducerID: producer, FirstOffset: first})
		}
		answer.RecordBatches = append(answer.RecordBatches, seal(kmsg.RecordBatch{
			FirstOffset: end, ProducerID: producer, Attributes: transactionalBit | controlBit, NumRecords: 1, Records: appendRecord(nil, kmsg.Record{Key: []byte{0, 0, 0, byte(commits)}}),
		})...)
		end, open[producer] = end+1, nil
		delete(firsts, producer)
	}
	for range random.IntN(12) {
		batch := kmsg.RecordBatch{FirstOffset: end, ProducerID: random.Int64N(4) - 1, LastOffsetDelta: random.Int32N(90), FirstTimestamp: 1 << 40, MaxTimestamp: 7, Attributes: int16(random.IntN(2) * appendTimeBit)}
		into := &committed
		if batch.ProducerID >= 0 {
			if _, isOpen := firsts[batch.ProducerID]; !isOpen {
				firsts[batch.ProducerID] = end
			}
			batch.Attributes, into = batch.Attributes|transactionalBit, &open[batch.ProducerID]
		}
		for delta, keep := int32(0), random.IntN(4); delta <= batch.LastOffsetDelta; delta++ {
			if random.IntN(3) >= keep {
				continue
			}
			r := kmsg.Record{OffsetDelta: delta, TimestampDelta64: (random.Int64N(1<<36) - 1<<35) >> random.IntN(36), Key: text(), Value: text()}
			want := record.In{Key: r.Key, Value: r.Value, Offset: end + int64(delta), TimestampMs: batch.FirstTimestamp + r.TimestampDelta64}
			for range random.IntN(3) {
				r.Headers = append(r.Headers, kmsg.Header{Key: string(text()), Value: text()})
				want.Headers = append(want.Headers, record.Header(r.Headers[len(r.Headers)-1]))
			}
			if batch.Attributes&appendTimeBit != 0 {
				want.TimestampMs = batch.MaxTimestamp
			}
			batch.Records, batch.NumRecords, *into = appendRecord(batch.Records, r), batch.NumRecords+1, append(*into, want)
		}
		if codec := random.IntN(len(compressors) + 1); codec < len(compressors) && batch.NumRecords > 0 {
			packed, used := compressors[codec].Compress(new(bytes.Buffer), batch.Records)
			require.NotEqual(t, kgo.CodecError, used)
			batch.Records, batch.Attributes = packed, batch.Attributes|int16(used)
		}
		answer.RecordBatches, end = append(answer.RecordBatches, seal(batch)...), end+int64(batch.LastOffsetDelta)+1
		finish(random.Int64N(6))
	}
	for producer := range int64(len(open)) {
		finish(producer)
	}
	slices.SortFunc(committed, func(a, b record.In) int { return cmp.Compare(a.Offset, b.Offset) })
	return answer, committed, end
}

func TestTheFirstRemovedRecordIsFound(t *testing.T) {
	batch := func(first int64, lastDelta int32, kept ...int32) []byte {
		b := kmsg.RecordBatch{FirstOffset: first, LastOffsetDelta: lastDelta, ProducerID: -1, NumRecords: int32(len(kept))}
		for _, delta := range kept {
			b.Records = appendRecord(b.Records, kmsg.Record{OffsetDelta: delta})
		}
		return seal(b)
	}
	emptiedMarker := seal(kmsg.RecordBatch{FirstOffset: 2, Attributes: transactionalBit | controlBit})
	for name, c := range map[string]struct {
		batches    [][]byte
		from, want int64
	}{
		"none":                  {[][]byte{batch(0, 1, 0, 1), emptiedMarker, batch(3, 0, 0)}, 0, -1},
		"a whole batch":         {[][]byte{batch(0, 1, 0, 1), batch(3, 1, 1)}, 0, 2},
		"the first batch":       {[][]byte{batch(3, 0, 0)}, 1, 1},
		"an emptied batch":      {[][]byte{batch(0, 0, 0), batch(1, 1), batch(3, 0, 0)}, 0, 1},
		"inside a batch":        {[][]byte{batch(0, 2, 0, 2), batch(5, 0, 0)}, 0, 1},
		"a batch's last":        {[][]byte{batch(0, 2, 0, 1)}, 0, 2},
		"only before the start": {[][]byte{batch(0, 3, 2, 3)}, 2, -1},
	} {
		fetched, err := Accept(&kmsg.FetchResponseTopicPartition{RecordBatches: slices.Concat(c.batches...)}, c.from)
		require.NoError(t, err)
		removed, err := fetched.FirstRemoved()
		require.NoError(t, err)
		require.Equal(t, c.want, removed, name)
	}
}

func TestAFetchHasOneLeaderEpoch(t *testing.T) {
	var answer kmsg.FetchResponseTopicPartition
	for offset, epoch := range []int32{4, 4, 5} {
		answer.RecordBatches = append(answer.RecordBatches, seal(kmsg.RecordBatch{FirstOffset: int64(offset), PartitionLeaderEpoch: epoch})...)
	}
	for from, want := range map[int64][2]int64{0: {2, 4}, 2: {3, 5}} {
		fetched, err := Accept(&answer, from)
		require.NoError(t, err)
		require.Equal(t, want, [2]int64{fetched.Next, int64(fetched.Epoch)})
	}
}

var compressors = func() (all []kgo.Compressor) {
	for _, codec := range []kgo.CompressionCodec{kgo.GzipCompression(), kgo.SnappyCompression(), kgo.Lz4Compression(), kgo.ZstdCompression()} {
		compressor, _ := kgo.DefaultCompressor(codec)
		all = append(all, compressor)
	}
	return all
}()

func spell(records []record.In) (all []string) {
	for _, r := range records {
		text := fmt.Sprintf("%d %d %q %v %q %v", r.Offset, r.TimestampMs, r.Key, r.Key == nil, r.Value, r.Value == nil)
		for _, h := range r.Headers {
			text += fmt.Sprintf(" %q=%q %v", h.Key, h.Value, h.Value == nil)
		}
		all = append(all, text)
	}
	return all
}

func readAll(t testing.TB, answer *kmsg.FetchResponseTopicPartition, from int64, limit int) (all []string, next int64, err error) {
	var u Unpacker
	if u.Fetched, err = Accept(answer, from); err != nil {
		return nil, 0, err
	}
	for done := false; !done; done = u.Done() {
		var records []record.In
		if records, next, err = u.Read(limit); err != nil {
			return nil, 0, err
		}
		require.LessOrEqual(t, len(records), limit)
		all = append(all, spell(records)...)
		u.Release()
	}
	return all, next, nil
}

func TestItReadsWhatWasCommitted(t *testing.T) {
	for seed := range uint64(300) {
		random := rand.New(rand.NewPCG(seed, 0))
		answer, committed, end := randomLog(t, random)
		from := random.Int64N(end/2 + 1)
		got, next, err := readAll(t, &answer, from, 1+random.IntN(100))
		require.NoError(t, err)
		require.Equal(t, spell(slices.DeleteFunc(committed, func(r record.In) bool { return r.Offset < from })), got, "seed %d", seed)
		require.Equal(t, end, next, "seed %d", seed)
	}
}

func TestAnAnswerThatIsCutShortReadsAsFranzGoReadsIt(t *testing.T) {
	for seed := range uint64(300) {
		random := rand.New(rand.NewPCG(seed, 1))
		answer, _, _ := randomLog(t, random)
		answer.RecordBatches = answer.RecordBatches[:random.IntN(len(answer.RecordBatches)+1)]
		want, err := acceptOld(&answer, 0)
		require.NoError(t, err)
		got, next, err := readAll(t, &answer, 0, 64)
		require.NoError(t, err)
		require.Equal(t, spell(want.unpacked), got, "seed %d", seed)
		require.Equal(t, want.Next, next, "seed %d", seed)
	}
}

func TestTheOldFormatIsRead(t *testing.T) {
	var answer kmsg.FetchResponseTopicPartition
	for offset := range int64(3) {
		data := (&kmsg.MessageV1{Offset: offset, Magic: 1, Timestamp: 5, Value: []byte("old")}).AppendTo(nil)
		binary.BigEndian.PutUint32(data[lengthAt:], uint32(len(data)-lengthEnd))
		binary.BigEndian.PutUint32(data[lengthEnd:], crc32.ChecksumIEEE(data[magicAt:]))
		answer.RecordBatches = append(answer.RecordBatches, data...)
	}
	got, next, err := readAll(t, &answer, 1, 1)
	require.NoError(t, err)
	require.Equal(t, []string{`1 5 "" true "old" false`, `2 5 "" true "old" false`}, got)
	require.EqualValues(t, 3, next)
}

func TestDamageIsAnError(t *testing.T) {
	one := appendRecord(nil, kmsg.Record{Value: []byte("value")})
	flipped := seal(kmsg.RecordBatch{NumRecords: 1, Records: one})
	flipped[len(flipped)-3] ^= 1
	for want, data := range map[string][]byte{
		"is damaged":    flipped,
		"malformed":     seal(kmsg.RecordBatch{NumRecords: 2, Records: one}),
		"decompressing": seal(kmsg.RecordBatch{NumRecords: 1, Records: one, Attributes: int16(kgo.CodecZstd)}),
	} {
		_, _, err := readAll(t, &kmsg.FetchResponseTopicPartition{RecordBatches: data}, 0, 10)
		require.ErrorContains(t, err, want)
	}
}

func TestNothingIsGivenFromADamagedBatchOrAfterIt(t *testing.T) {
	var records []byte
	for delta := range int32(3) {
		records = appendRecord(records, kmsg.Record{OffsetDelta: delta, Value: []byte("a value")})
	}
	for codec, body := range map[kgo.CompressionCodecType][]byte{kgo.CodecNone: records, kgo.CodecSnappy: s2.EncodeSnappy(nil, records)} {
		var data []byte
		for first := int64(0); first < 9; first += 3 {
			data = append(data, seal(kmsg.RecordBatch{FirstOffset: first, NumRecords: 3, LastOffsetDelta: 2, Attributes: int16(codec), Records: body})...)
		}
		size := len(data) / 3
		for bit := 8 * (size + magicAt + 1); bit < 8*2*size; bit++ {
			data[bit/8] ^= 1 << (bit % 8)
			fetched, err := Accept(&kmsg.FetchResponseTopicPartition{RecordBatches: data}, 0)
			if err == nil {
				require.EqualValues(t, 9, fetched.Next, "bit %d", bit)
			}
			for u := (Unpacker{Fetched: fetched}); err == nil; u.Release() {
				var next int64
				_, next, err = u.Read(1)
				require.LessOrEqual(t, next, int64(3), "bit %d", bit)
			}
			require.ErrorContains(t, err, "is damaged")
			data[bit/8] ^= 1 << (bit % 8)
		}
	}
}

func TestRecordsCostNoAllocation(t *testing.T) {
	batch := kmsg.RecordBatch{NumRecords: 1000, LastOffsetDelta: 999}
	for delta := range batch.NumRecords {
		batch.Records = appendRecord(batch.Records, kmsg.Record{OffsetDelta: delta, Key: []byte("k"), Value: []byte("value")})
	}
	answer := kmsg.FetchResponseTopicPartition{RecordBatches: seal(batch)}
	var u Unpacker
	require.Less(t, testing.AllocsPerRun(10, func() {
		u.Fetched, _ = Accept(&answer, 0)
		if records, _, _ := u.Read(2000); len(records) != 1000 {
			t.Fatalf("read %d records", len(records))
		}
		u.Release()
	}), 10.0)
}

func TestTheQuickWalkAgreesWithTheFullOne(t *testing.T) {
	var sound []byte
	for delta, size := range []int{0, 3, 63, 64, 8191, 8192, 1 << 20, 20} {
		r := kmsg.Record{OffsetDelta: int32(delta * size), TimestampDelta64: int64(-size), Key: make([]byte, size%70), Value: make([]byte, size)}
		if delta == 1 {
			r.Key = nil
		}
		sound = appendRecord(sound, r)
	}
	compare := func() (quick int) {
		batch := kmsg.RecordBatch{FirstOffset: 5, FirstTimestamp: 1 << 40}
		usual, full := Unpacker{rest: sound, left: 8, records: make([]record.In, 0, 8)}, Unpacker{rest: sound, records: make([]record.In, 0, 8)}
		usual.readUsual(&batch, 8)
		for i, got := range usual.records {
			if !full.readRecord(&batch) || !reflect.DeepEqual(got, full.records[i]) {
				t.Fatalf("record %d of %q", i, sound[:200])
			}
		}
		require.Equal(t, len(full.rest), len(usual.rest))
		return len(usual.records)
	}
	require.Equal(t, 6, compare())
	for at, original := range sound[:200] {
		for b := range 256 {
			sound[at] = byte(b)
			compare()
		}
		sound[at] = original
	}
}

func TestSnappyIsReadInJavasFraming(t *testing.T) {
	packed, want := []byte(javaPrefix+"\x00\x00\x00\x01\x00\x00\x00\x01"), []byte(nil)
	for _, count := range []int{3000, 1, 500} {
		start := len(want)
		for i := range count {
			want = fmt.Appendf(want, `{"id":%d},`, i*i)
		}
		block := s2.EncodeSnappy(nil, want[start:])
		packed = append(binary.BigEndian.AppendUint32(packed, uint32(len(block))), block...)
	}
	got, ok := unsnappy(packed)
	require.True(t, ok)
	require.Equal(t, want, got)
	for _, damaged := range [][]byte{packed[:len(packed)-1], append(packed, 0)} {
		_, ok := unsnappy(damaged)
		require.False(t, ok)
	}
}

// The checksum is made to fit, so that the fuzzer reaches the records.
func FuzzRecords(f *testing.F) {
	f.Add(appendRecord(nil, kmsg.Record{Key: []byte("k"), Headers: []kmsg.Header{{Key: "h"}}}), uint8(1))
	f.Fuzz(func(t *testing.T, records []byte, count uint8) {
		answer := kmsg.FetchResponseTopicPartition{RecordBatches: seal(kmsg.RecordBatch{NumRecords: int32(count), LastOffsetDelta: 300, Records: records})}
		if got, _, err := readAll(t, &answer, 0, 7); err == nil {
			require.LessOrEqual(t, len(got), int(count))
		}
	})
}
