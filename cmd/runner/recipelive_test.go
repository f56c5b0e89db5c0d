package main

import (
	"context"
	"maps"
	"math/rand/v2"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/varve-stream/varve/internal/testrig/kafkatest"
)

// hotOr gives the first choice seven times in ten, and otherwise any of the rest.
func hotOr[T any](random *rand.Rand, hot T, rest ...T) T {
	if random.IntN(10) < 7 {
		return hot
	}
	return rest[random.IntN(len(rest))]
}

// unkeyed creates a topic of four partitions and gives the records for it, in two halves.
// Partition 2 falls quiet after a few, and 3 stays empty.
func (r *recipe) unkeyed(random *rand.Rand, topic string, values []string) (first, second []*kgo.Record) {
	r.cluster.CreateTopic(r.cluster.Name(topic), 4)
	records := make([]*kgo.Record, len(values))
	for i, value := range values {
		records[i] = &kgo.Record{Topic: r.cluster.Name(topic), Partition: random.Int32N(2), Value: []byte(value)}
		if i < 5 {
			records[i].Partition = 2
		}
	}
	return records[:len(records)/2], records[len(records)/2:]
}

func (r *recipe) send(records []*kgo.Record) {
	r.t.Helper()
	client := r.cluster.Client(kgo.RecordPartitioner(kgo.ManualPartitioner()))
	require.NoError(r.t, client.ProduceSync(r.t.Context(), records...).FirstErr())
}

// liveJob is two members of a recipe's job, with no flag but the brokers and the store.
type liveJob struct {
	*recipe
	members []*process
}

// goLive starts a pipeline file or a program that is named for its job, and waits until both members have partitions.
func (r *recipe) goLive(file string) liveJob {
	r.t.Helper()
	path := filepath.Join(r.folder, file)
	name, isPipeline := strings.CutSuffix(file, ".yaml")
	member, args := call{env: r.env}, []string{"run", "--state", filepath.Join(r.folder, "state")}
	if isPipeline {
		args = append(args, path)
	} else {
		var err error
		member.binary, err = filepath.Rel(binaries, path)
		require.NoError(r.t, err)
	}
	j := liveJob{r, []*process{member.start(r.t, args...), member.start(r.t, args...)}}
	r.t.Cleanup(func() {
		if r.t.Failed() {
			r.t.Logf("the members of %s logged:\n%s\n%s", name, &j.members[0].stderr, &j.members[1].stderr)
		}
	})
	admin, group := r.cluster.Admin(), r.cluster.Name(name)
	kafkatest.Eventually(r.t, "both members to have partitions", func() bool {
		groups, _ := admin.DescribeGroups(r.t.Context(), group) // a group that is not described has no members
		owners := slices.DeleteFunc(groups[group].Members, func(m kadm.DescribedGroupMember) bool {
			assigned, ok := m.Assigned.AsConsumer()
			return !ok || len(assigned.Topics) == 0
		})
		return len(owners) == len(j.members)
	})
	return j
}

// awaitRows waits until the last records of a topic's keys are these.
func (j liveJob) awaitRows(topic string, want []string) {
	j.t.Helper()
	require.NotEmpty(j.t, want)
	want = slices.Sorted(slices.Values(want))
	ctx, cancel := context.WithTimeout(j.t.Context(), time.Minute)
	defer cancel()
	consumer := j.cluster.Client(kgo.ConsumeTopics(j.cluster.Name(topic)), kgo.FetchIsolationLevel(kgo.ReadCommitted()), kgo.FetchMaxWait(200*time.Millisecond))
	var records []*kgo.Record
	for ctx.Err() == nil && !slices.Equal(want, lastValues(records)) {
		records = append(records, consumer.PollFetches(ctx).Records()...)
	}
	require.Equal(j.t, want, lastValues(records))
}

// settlesAt waits for the rows, stops the members, and returns all that they wrote, which must have left the rows so.
func (j liveJob) settlesAt(topic string, want []string) []*kgo.Record {
	j.t.Helper()
	j.awaitRows(topic, want)
	j.stop()
	records := j.cluster.ReadCommitted(j.cluster.Name(topic))
	require.Equal(j.t, slices.Sorted(slices.Values(want)), lastValues(records))
	return records
}

func (j liveJob) stop() {
	j.t.Helper()
	for _, member := range j.members {
		member.signal(syscall.SIGTERM)
	}
	for _, member := range j.members {
		member.exits(0)
	}
}

// lastValues gives, sorted, what a consumer holds that keeps each key's last record.
func lastValues(records []*kgo.Record) []string {
	last := map[string]string{}
	for _, record := range records {
		last[string(record.Key)] = string(record.Value)
		if record.Value == nil {
			delete(last, string(record.Key))
		}
	}
	return slices.Sorted(maps.Values(last))
}
