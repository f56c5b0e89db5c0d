//go:build peers

package main

import (
	_ "embed"
	"fmt"
	"testing"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/sr/srfake"

	"github.com/varve-stream/varve/internal/testrig/kafkatest"
	"github.com/varve-stream/varve/internal/testrig/pytest"
)

//go:embed testdata/confluent.py
var confluent string

// Python writes a topic, the job copies it with the topic's own schema and with one that it derives, and Python reads both.
func TestConfluentsSerializersAndPyarrowAgreeWithUs(t *testing.T) {
	const first = `{"id":9007199254740993,"shop":"Zoë","status":"PAID","price":-12.34,"at":"2024-03-01T10:00:00.123Z","tags":{"a":1},"lines":[{"sku":"x","count":2}]`
	for _, format := range []string{"avro", "protobuf", "json_schema", "arrow"} {
		t.Run(format, func(t *testing.T) {
			t.Parallel()
			cluster, registry := kafkatest.New(t), srfake.New()
			t.Cleanup(registry.Close)
			in, same, derived, plain := cluster.Name("in"), cluster.Name("same"), cluster.Name("derived"), cluster.Name("plain")
			cluster.CreateTopic(in, 1)
			python := func(args ...string) string {
				return pytest.Run(t, confluent, append([]string{format, cluster.Brokers()[0], registry.URL(), t.TempDir()}, args...)...)
			}
			python("write", in)
			source, sameFormat, key := "key_format: "+format, fmt.Sprintf("{type: %s, subject: %s-value, version: latest}", format, in), ", key: [number], key_format: "+format
			columns := "[id, shop, status, price, at, tags, lines]"
			if format == "arrow" {
				source = `columns: {id: int64, shop: string, status: string, price: decimal(10,2), at: timestamp, tags: "map<string, int64>", lines: [{sku: string, count: int32}]}`
				sameFormat, key = format, ""
			}
			pipeline := writeFile(t, "job.yaml", fmt.Sprintf(`
name: %s
nodes:
  in: {source: {topic: %s, format: %s, %s}}
  values: {from: in, select: %s}
  same: {from: values, sink: {topic: %s, format: %s}}
  derived: {from: in, sink: {topic: %s, format: %[3]s%[9]s}}
  plain: {from: values, sink: {topic: %[10]s}}
`, cluster.Name("job"), in, format, source, columns, same, sameFormat, derived, key, plain))
			start(t, "run", pipeline, "--stop-at-end", "--brokers", cluster.Brokers()[0], "--state", t.TempDir(), "--schema-registry", registry.URL()).succeeds()
			copies := cluster.ReadCommitted(plain)
			require.Len(t, copies, 200)
			require.Equal(t, first+"}", string(copies[0].Value))
			require.Equal(t, "equal\n", python("read", same, derived))
		})
	}
}

//go:embed testdata/mixed.py
var mixed string

// Half of Python's records name their schema in a header.
func TestATopicOfTwoTypesIsSplitAndJavasKeysAreRead(t *testing.T) {
	t.Parallel()
	cluster, registry := kafkatest.New(t), srfake.New()
	t.Cleanup(registry.Close)
	events, blobs, paid, logins, copies := cluster.Name("events"), cluster.Name("blobs"), cluster.Name("paid"), cluster.Name("logins"), cluster.Name("copies")
	cluster.CreateTopic(events, 1)
	cluster.CreateTopic(blobs, 1)
	python := func(args ...string) string {
		return pytest.Run(t, mixed, append([]string{cluster.Brokers()[0], registry.URL(), t.TempDir()}, args...)...)
	}
	python("write", events, blobs)
	pipeline := writeFile(t, "job.yaml", fmt.Sprintf(`
name: %s
nodes:
  paid: {source: {topic: %s, format: {type: protobuf, message: shop.Paid, skip_other_messages: true}, key_format: long}}
  logins: {source: {topic: %[2]s, format: {type: protobuf, message: shop.LoggedIn, skip_other_messages: true}}}
  blobs: {source: {topic: %s, format: avro, key_format: int}}
  paid_out: {from: paid, sink: {topic: %s}}
  logins_out: {from: logins, sink: {topic: %s}}
  values: {from: blobs, select: [value]}
  copies: {from: values, sink: {topic: %s, format: {type: avro, subject: %[3]s-value, version: 1}}}
  keyed: {from: blobs, sink: {topic: %[6]s-keyed, key: [key], key_format: double}}
`, cluster.Name("job"), events, blobs, paid, logins, copies))
	reach := []string{"--brokers", cluster.Brokers()[0], "--schema-registry", registry.URL()}
	start(t, append([]string{"run", pipeline, "--stop-at-end", "--state", t.TempDir()}, reach...)...).succeeds()
	tail := func(topic string) []string {
		return tailedValues(t, start(t, append([]string{"tail", pipeline, topic}, reach...)...).succeeds())
	}
	const payment, login = `{"user":"ada","cents":5,"fee":{"currency_code":"EUR","units":1,"nanos":0}`, `{"user":"ada","at":1798000000}`
	require.Equal(t, []string{payment + `,"key":42}`, payment + `,"key":42}`}, tail(paid))
	require.Equal(t, []string{login, login}, tail(logins))
	require.Equal(t, []string{payment + "}", login, payment + "}", login}, tail(events))
	require.Equal(t, "equal\n", python("read", copies))
}
