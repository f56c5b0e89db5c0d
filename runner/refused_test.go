//go:build kafka

package runner_test

import (
	"errors"
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/varve-stream/varve/internal/testrig/kafkatest"
)

// sendToStrictTopic runs a job that copies three rows, of which the topic refuses the second.
func (w *timeWorld) sendToStrictTopic(id string, ahead time.Duration) {
	row := func(id string, ahead time.Duration) string {
		return fmt.Sprintf(`{"id":%s,"t":%d}`, id, time.Now().Add(ahead).UnixMilli())
	}
	w.kafka.ProduceTo(w.in, 0, row("1", 0), row(id, ahead), row("3", 0))
}

func (w *timeWorld) copyRows() {
	w.parse(`
  in: {source: {topic: $in, columns: {id: int64, t: timestamp(ms)}}}
  out: {from: in, sink: {topic: $out, key: id, timestamp: t}}
on_error: dead_letter`)
}

func (w *timeWorld) awaitOneRefused(kept int, cause string) {
	kafkatest.Eventually(w, "the others are written", func() bool { return len(w.kafka.ReadCommitted(w.out)) == kept })
	letters := w.kafka.ReadCommitted(w.name + "-dead-letters")
	require.Len(w, letters, 1)
	require.Contains(w, header(letters[0], "varve-error"), cause)
}

func TestWhatTheBrokerWouldRefuseIsABadRecord(t *testing.T) {
	for cause, c := range map[string]struct {
		setting, id string
		ahead       time.Duration
	}{
		"compacted":                       {"cleanup.policy=compact", "null", 0},
		"message.timestamp.after.max.ms":  {"message.timestamp.after.max.ms=3600000", "2", 2 * time.Hour},
		"message.timestamp.before.max.ms": {"message.timestamp.before.max.ms=3600000", "2", -2 * time.Hour},
	} {
		t.Run(cause, func(t *testing.T) {
			w := newTimeWorld(t, 1)
			w.kafka.CreateTopic(w.out, 1, c.setting)
			w.copyRows()
			w.sendToStrictTopic(c.id, c.ahead)
			w.runToEnd()
			w.awaitOneRefused(2, cause)
		})
	}
}

func TestASettingThatChangesUnderTheJobIsLearnt(t *testing.T) {
	w := newTimeWorld(t, 1)
	w.copyRows()
	w.start().awaitOwning(1)
	_, err := w.kafka.Admin().AlterTopicConfigs(w.ctx(), []kadm.AlterConfig{{Name: "cleanup.policy", Value: new("compact")}}, w.out)
	require.NoError(t, err)
	kafkatest.Eventually(t, "the broker refuses a record without a key", func() bool {
		return errors.Is(w.kafka.Client().ProduceSync(w.ctx(), &kgo.Record{Topic: w.out, Value: []byte("{}")}).FirstErr(), kerr.InvalidRecord)
	})
	probes := len(w.kafka.ReadCommitted(w.out))
	w.sendToStrictTopic("null", 0)
	w.awaitOneRefused(probes+2, "compacted")
}

func TestTheEndOfAnOpenWindowIsNoTimestampForTheBroker(t *testing.T) {
	w := newTimeWorld(t, 1)
	w.kafka.CreateTopic(w.out, 1, "message.timestamp.after.max.ms=3600000")
	w.parse(`
  in: {source: {topic: $in, columns: {id: int64}}}
  count: {from: in, aggregate: {by: [id], window: {session: 1d, emit: updates}, values: {n: count()}}}
  out: {from: count, sink: {topic: $out, timestamp: window_end}}
on_error: dead_letter`)
	w.kafka.ProduceTo(w.in, 0, `{"id":1}`)
	w.runToEnd()
	w.awaitOneRefused(1, "ahead of the clock")
	require.Nil(t, w.kafka.ReadCommitted(w.out)[0].Value, "the key's older value is taken back")
}
