package cli

import (
	"cmp"
	"regexp"
	"slices"
	"strconv"
	"sync"

	"github.com/twmb/franz-go/pkg/kgo"
	"go.uber.org/zap"
	"go.uber.org/zap/zapcore"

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

// placedError is an error in other words.
type placedError struct {
	text  string
	cause error
}

func (e placedError) Error() string { return e.text }
func (e placedError) Unwrap() error { return e.cause }

func (f *filePlaces) reword(err error) error {
	return placedError{recordPlace.ReplaceAllStringFunc(err.Error(), func(place string) string {
		parts := recordPlace.FindStringSubmatch(place)
		return cmp.Or(f.find(parts[1], parts[2], parts[3]), place)
	}), err}
}

// placedLogs rewords the errors that are logged.
type placedLogs struct {
	zapcore.Core
	places *filePlaces
}

func (f *filePlaces) logging(logger *zap.Logger) *zap.Logger {
	return logger.WithOptions(zap.WrapCore(func(core zapcore.Core) zapcore.Core { return placedLogs{core, f} }))
}

func (l placedLogs) With(fields []zap.Field) zapcore.Core {
	return placedLogs{l.Core.With(fields), l.places}
}

func (l placedLogs) Check(entry zapcore.Entry, checked *zapcore.CheckedEntry) *zapcore.CheckedEntry {
	if l.Enabled(entry.Level) {
		return checked.AddCore(entry, l)
	}
	return checked
}

func (l placedLogs) Write(entry zapcore.Entry, fields []zap.Field) error {
	fields = slices.Clone(fields)
	for i, field := range fields {
		if err, ok := field.Interface.(error); ok && field.Type == zapcore.ErrorType {
			fields[i].Interface = l.places.reword(err)
		}
	}
	return l.Core.Write(entry, fields)
}
