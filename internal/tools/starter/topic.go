package starter

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"slices"
	"strconv"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/varve-stream/varve/columnar"
	"github.com/varve-stream/varve/internal/base/record"
	"github.com/varve-stream/varve/internal/encoding/codec"
	"github.com/varve-stream/varve/internal/files/datafile"
	"github.com/varve-stream/varve/internal/kafka"
)

const sampleRecords = 1000

type sampled struct {
	codec.Guess
	headers []record.Header
}

// SampleTopic looks at a topic's newest records. The format that most of them have wins, with the newest one's schema.
func SampleTopic(ctx context.Context, cluster *kafka.Cluster, registry codec.Registry, topic string) (Found, error) {
	tail := cluster.NewTail(topic)
	records, err := tail.Last(ctx, sampleRecords)
	if err != nil {
		return Found{}, err
	}
	records = slices.DeleteFunc(records, func(r *kgo.Record) bool { return r.Value == nil })
	if !tail.Exists() {
		return Found{}, errors.New("it does not exist: check its name and --brokers")
	} else if len(records) == 0 {
		return Found{}, errors.New("it has no records to sample")
	}
	guesses, err := commonest(ctx, registry, topic, records)
	if err != nil {
		return Found{}, err
	}
	newest := guesses[len(guesses)-1]
	spec := newest.Spec
	spec.SkipOtherMessages = newest.Message != "" && slices.ContainsFunc(guesses, func(g sampled) bool { return g.Message != newest.Message })
	if spec.SkipOtherMessages || spec.Type == "protobuf" {
		spec.Message = newest.Message
	}
	found := Found{Topic: topic, Format: spellFormat(spec), Sample: datafile.Sample{Columns: newest.Columns, Rows: len(guesses)}}
	last := records[len(records)-1]
	for _, r := range records { // a truncate has no key
		if r.Key != nil {
			last = r
		}
	}
	key, keyErr := codec.SniffRecord(ctx, registry, codec.Part{Topic: topic, IsKey: true}, codec.HeadersOf(last.Headers), last.Key)
	if keyErr == nil && !slices.Contains([]string{codec.String, codec.Bytes, codec.JSON}, key.Spec.Type) {
		found.KeyFormat = spellFormat(key.Spec)
	}
	if newest.Spec.Type == codec.JSON {
		values := make([][]byte, len(guesses))
		for i, guess := range guesses {
			values[i] = guess.Plain
		}
		found.Sample, err = datafile.InferJSON(values)
	} else if first(found.Columns, columnar.Timestamp) >= 0 {
		found.Values, err = asJSON(ctx, registry, topic, spec, guesses)
	}
	if err == nil && keyErr == nil {
		found.readAsTable(key)
	}
	return found, err
}

// asJSON returns the rows of those records that can be read with the newest one's columns.
func asJSON(ctx context.Context, registry codec.Registry, topic string, spec codec.Spec, guesses []sampled) (rows [][]byte, err error) {
	newest := guesses[len(guesses)-1]
	format, err := codec.Resolve(codec.Environment{Context: ctx, Registry: registry}, codec.Spec{Type: spec.Type, Message: spec.Message}, codec.Part{Topic: topic, Columns: newest.Columns})
	if err != nil {
		return nil, err
	}
	printer, err := format.NewPrinter()
	for i := 0; err == nil && i < len(guesses); i++ {
		var several []json.RawMessage
		if text, unread := printer.PrintRecord(ctx, topic, guesses[i].headers, guesses[i].Plain); unread == nil && json.Unmarshal(text, &several) != nil {
			rows = append(rows, bytes.Clone(text))
		}
		for _, row := range several {
			rows = append(rows, row)
		}
	}
	return rows, err
}

// commonest fails if more records could not be read than have any one format.
func commonest(ctx context.Context, registry codec.Registry, topic string, records []*kgo.Record) (best []sampled, failure error) {
	bySpec, failed, held := map[codec.Spec][]sampled{}, 0, 0
	for _, r := range slices.Backward(records) {
		headers := codec.HeadersOf(r.Headers)
		guess, err := codec.SniffRecord(ctx, registry, codec.Part{Topic: topic}, headers, r.Value)
		if codec.IsUnavailable(err) {
			return nil, err
		} else if err != nil {
			failed, failure = failed+1, err
			continue
		}
		alike := slices.Insert(bySpec[guess.Spec], 0, sampled{guess, headers})
		bySpec[guess.Spec] = alike
		if len(alike) > len(best) {
			best = alike
		}
		held += len(guess.Plain)
		if held > codec.MaxRecordBytes {
			break
		}
	}
	if failed > len(best) {
		return nil, failure
	}
	return best, nil
}

func spellFormat(spec codec.Spec) string {
	var settings string
	if spec.Compression != "" {
		settings += ", compression: " + spec.Compression
	}
	if spec.Message != "" {
		settings += ", message: " + strconv.Quote(spec.Message)
	}
	if spec.SkipOtherMessages {
		settings += ", skip_other_messages: true"
	}
	switch {
	case settings != "":
		return "{type: " + spec.Type + settings + "}"
	case spec.Type == codec.JSON:
		return ""
	}
	return spec.Type
}
