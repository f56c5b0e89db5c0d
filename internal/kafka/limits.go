package kafka

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"strconv"
	"strings"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/varve-stream/varve/internal/base/fatal"
	"github.com/varve-stream/varve/internal/base/record"
	"github.com/varve-stream/varve/internal/kafka/kafkabatch"
	"github.com/varve-stream/varve/internal/protocol"
)

// Limits returns what each topic refuses. Where its settings may not be read, that is Kafka's default size.
func (c *Cluster) Limits(ctx context.Context, names ...string) (map[string]record.Limits, error) {
	const defaultBytes = 1 << 20
	limits := map[string]record.Limits{}
	for _, name := range names {
		limits[name] = record.Limits{MaxBytes: defaultBytes, Assumed: true}
	}
	if len(names) == 0 {
		return limits, nil
	}
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	described, err := c.admin.DescribeTopicConfigs(ctx, names...)
	if err != nil && !errors.Is(err, kerr.TopicAuthorizationFailed) {
		return nil, failure(err, "reading the settings of topics %s", strings.Join(names, ", "))
	}
	for _, topic := range described {
		settings := map[string]string{"max.message.bytes": strconv.Itoa(defaultBytes)}
		for _, config := range topic.Configs {
			settings[config.Key] = config.MaybeValue()
		}
		if len(topic.Configs) > 0 {
			limits[topic.Name] = limitsOf(settings)
		}
	}
	return limits, nil
}

func limitsOf(settings map[string]string) record.Limits {
	const clientLeast, clientMost = 512, 64 << 20
	size, _ := strconv.Atoi(settings["max.message.bytes"]) // a broker has checked it
	limits := record.Limits{MaxBytes: min(max(size, clientLeast), clientMost), NeedsKey: strings.Contains(settings["cleanup.policy"], "compact")}
	if ms, err := strconv.ParseInt(settings["delete.retention.ms"], 10, 64); err == nil && limits.NeedsKey {
		limits.TombstoneLife = time.Duration(min(ms, math.MaxInt64/int64(time.Millisecond))) * time.Millisecond
	}
	// Before Kafka 4.0 one setting also stood for both.
	span := func(name string) time.Duration {
		for _, name := range []string{name, "message.timestamp.difference.max.ms"} {
			if ms, err := strconv.ParseInt(settings[name], 10, 64); err == nil && ms < math.MaxInt64/int64(time.Millisecond) {
				return time.Duration(max(1, ms)) * time.Millisecond
			}
		}
		return 0
	}
	if settings["message.timestamp.type"] != "LogAppendTime" {
		limits.Before, limits.After = span("message.timestamp.before.max.ms"), span("message.timestamp.after.max.ms")
	}
	return limits
}

// Refusal is a broker's no to some record of a transaction. Kafka fails a whole batch, so it is not known which.
type Refusal struct {
	Topic  string
	cause  error
	limits record.Limits
	// These describe the transaction's records for the topic. The timestamps are zero if none had its own.
	anyWithoutKey        bool
	earliestMs, latestMs int64
}

func isRefusal(err error) bool {
	return isAny(err, kerr.MessageTooLarge, kerr.RecordListTooLarge, kerr.InvalidRecord, kerr.InvalidTimestamp)
}

func (r *Refusal) describe(txn protocol.Transaction) {
	see := func(out *record.Out) {
		if out.Topic != r.Topic {
			return
		}
		r.anyWithoutKey = r.anyWithoutKey || out.Key == nil
		if out.TimestampMs != 0 {
			r.earliestMs, r.latestMs = min(cmp.Or(r.earliestMs, out.TimestampMs), out.TimestampMs), max(r.latestMs, out.TimestampMs)
		}
	}
	for _, output := range txn.Output {
		for _, batch := range output.Records.Batches() {
			_ = kafkabatch.Loosen(batch, see) // what is not seen is not explained
		}
		for out := range output.Records.All() {
			see(&out)
		}
	}
}

func (r *Refusal) Error() string {
	return fmt.Sprintf("topic %q refused a record: %v", r.Topic, r.cause)
}

func (r *Refusal) Unwrap() error { return r.cause }

// Explain takes the topic's limits as they have since been read, and returns those under which the
// record will be found and treated as bad. It fails if there are none, since trying again would not help.
func (r *Refusal) Explain(limits record.Limits) (record.Limits, error) {
	const kafkaDefaultAfter, clockSlack = time.Hour, time.Minute
	if limits.Assumed {
		limits.NeedsKey = r.limits.NeedsKey || r.anyWithoutKey && errors.Is(r.cause, kerr.InvalidRecord)
		limits.After = r.limits.After
		if errors.Is(r.cause, kerr.InvalidTimestamp) {
			limits.After = kafkaDefaultAfter
		}
	}
	now := time.Now()
	isUntimely := r.latestMs != 0 && errors.Is(r.cause, kerr.InvalidTimestamp) &&
		(limits.CheckTimestamp(r.latestMs, now.Add(-clockSlack), 0) != nil || limits.CheckTimestamp(r.earliestMs, now, clockSlack) != nil)
	if isUntimely || limits.MaxBytes < r.limits.MaxBytes || r.anyWithoutKey && limits.NeedsKey && !r.limits.NeedsKey {
		return limits, nil
	}
	wayOut := "its settings do not say why: check them, any validation on the brokers, and this machine's clock"
	if limits.Assumed {
		wayOut = "its settings cannot be read: allow the job DescribeConfigs on it, so that the record can be treated as a bad one"
	}
	return limits, fatal.Errorf("%w. Nothing of that commit was written, and %s", r, wayOut)
}
