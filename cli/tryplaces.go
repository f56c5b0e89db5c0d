package cli

import (
	"cmp"
	"regexp"
	"strconv"
	"sync"

	"github.com/twmb/franz-go/pkg/kgo"
	"go.uber.org/zap"

	"github.com/varve-stream/varve/internal/base/logerrors"
	"github.com/varve-stream/varve/internal/base/redact"
	"github.com/varve-stream/varve/internal/tools/load"
)

// recordPlace is how the engine names a record.
var recordPlace = regexp.MustCompile(`topic "([^"]+)", partition (\d+), offset (\d+)`)

// filePlaces names a trial's records by their files and lines, since its broker is gone when the user reads of them.
type filePlaces struct {
	mu sync.Mutex
	// sent has a partition's records by offset, which has no gaps: the topics are new, and written without transactions.
	sent map[topicPartition][]load.Origin
}

type topicPartition struct {
	topic     string
	partition int32
}

// add is called in the order of each partition's offsets.
func (f *filePlaces) add(record *kgo.Record, from load.Origin) {
	f.mu.Lock()
	defer f.mu.Unlock()
	at := topicPartition{record.Topic, record.Partition}
	f.sent[at] = append(f.sent[at], from)
}

// find returns "" for a record that came from no file.
func (f *filePlaces) find(topic, partition, offset string) string {
	number, partitionErr := strconv.ParseInt(partition, 10, 32)
	at, offsetErr := strconv.ParseUint(offset, 10, 31)
	f.mu.Lock()
	defer f.mu.Unlock()
	sent := f.sent[topicPartition{topic, int32(number)}]
	if partitionErr != nil || offsetErr != nil || int(at) >= len(sent) {
		return ""
	}
	return sent[at].String()
}

// ofLetter gives the place of a dead letter or a late row. The last headers are the job's own.
func (f *filePlaces) ofLetter(record *kgo.Record) string {
	notes := map[string]string{}
	for _, header := range record.Headers {
		notes[header.Key] = string(header.Value)
	}
	return f.find(notes["varve-topic"], notes["varve-partition"], notes["varve-offset"])
}

func (f *filePlaces) reword(err error) error {
	return redact.Reworded(err, recordPlace.ReplaceAllStringFunc(err.Error(), func(place string) string {
		parts := recordPlace.FindStringSubmatch(place)
		return cmp.Or(f.find(parts[1], parts[2], parts[3]), place)
	}))
}

func (f *filePlaces) logging(logger *zap.Logger) *zap.Logger {
	return logerrors.Reword(logger, f.reword)
}
