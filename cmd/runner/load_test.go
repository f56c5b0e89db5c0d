package main

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kgo"
)

func TestLoadPlacesKeysAsJavaDoesAndKeepsFileOrder(t *testing.T) {
	t.Parallel()
	j := newJob(t)
	reference := j.cluster.Name("reference")
	j.cluster.CreateTopic(reference, 5)
	var (
		lines   []string
		records []*kgo.Record
	)
	for i := range 200 {
		id := strings.Repeat("k", i%20) // the empty key too
		lines = append(lines, fmt.Sprintf(`{"id":%q,"amount":%d}`, id, i))
		records = append(records, &kgo.Record{Topic: reference, Key: []byte(id), Value: []byte(lines[i])})
	}
	j.cluster.Produce(records...)
	want := map[int32][]string{}
	for _, record := range records {
		want[record.Partition] = append(want[record.Partition], fmt.Sprintf("%q %s", record.Key, record.Value))
	}
	for _, keyless := range []string{`{"id":null}`, `{"amount":1}`, `{"id":`, "{\"id\":\"\xff\"}"} {
		lines, want[0] = append(lines, keyless), append(want[0], "null "+keyless)
	}

	said := j.loadFile(writeFile(t, "entries.jsonl", strings.Join(lines, "\n")), "--partitions", "5").succeeds()
	require.Contains(t, said, "204 records")
	got, loaded := map[int32][]string{}, j.cluster.ReadCommitted(j.input)
	for _, record := range loaded {
		key := "null"
		if record.Key != nil {
			key = fmt.Sprintf("%q", record.Key)
		}
		got[record.Partition] = append(got[record.Partition], key+" "+string(record.Value))
		require.Equal(t, loaded[0].Timestamp, record.Timestamp)
	}
	require.Equal(t, want, got)
}

func TestLoadDealsAnUnkeyedPipeOutInTurn(t *testing.T) {
	t.Parallel()
	j := newJob(t)
	pipeline := writeFile(t, "copy.yaml", fmt.Sprintf(copyPipeline, j.input))
	j.cluster.CreateTopic(j.input, 2)
	call{stdin: "{\"n\":0}\n{\"n\":1}\n{\"n\":2}\n"}.start(t, "load", pipeline, "in", "-", "--brokers", j.brokers()).succeeds()
	var got []string
	for _, record := range j.cluster.ReadCommitted(j.input) {
		got = append(got, fmt.Sprintf("%d %s", record.Partition, record.Value))
	}
	require.Equal(t, []string{`0 {"n":0}`, `0 {"n":2}`, `1 {"n":1}`}, got)
}

func TestLoadOfAnEmptyFileCreatesTheTopic(t *testing.T) {
	t.Parallel()
	j := newJob(t)
	said := j.loadFile(writeFile(t, "empty.csv", ""), "--partitions", "3", "--json").succeeds()
	require.JSONEq(t, fmt.Sprintf(`{"topic":%q,"partitions":3,"records":0}`, j.input), said)
	topics, err := j.cluster.Admin().ListTopics(t.Context(), j.input)
	require.NoError(t, err)
	require.Len(t, topics[j.input].Partitions, 3)
}

func TestLoadSendsNothingFromAFaultyFile(t *testing.T) {
	t.Parallel()
	j := newJob(t)
	j.cluster.CreateTopic(j.input, 2, "max.message.bytes=2000")
	large := deposits(1) + strings.Repeat("x", 2000) + ",1\n"
	j.loadFile(writeFile(t, "large.csv", large)).fails(1, "large.csv, line 12", "max.message.bytes")
	j.loadFile(writeFile(t, "torn.csv", deposits(1)+"\"open,1\n")).fails(1, "torn.csv")
	j.loadFile("absent.csv").fails(1, "absent.csv")
	require.Empty(t, j.cluster.ReadCommitted(j.input))

	call{stdin: large}.start(t, "load", j.pipeline, "entries", "-", "--brokers", j.brokers()).fails(1, "line 12", "10 records had reached")
	require.Len(t, j.cluster.ReadCommitted(j.input), 10)
}
