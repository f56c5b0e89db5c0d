package runner_test

import (
	"encoding/binary"
	"fmt"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
	"github.com/twmb/franz-go/pkg/sr"
	"github.com/twmb/franz-go/pkg/sr/srfake"

	"github.com/varve-stream/varve/format/avro"
	"github.com/varve-stream/varve/format/protobuf"
	"github.com/varve-stream/varve/format/schemaregistry"
	"github.com/varve-stream/varve/internal/testrig/faults"
	"github.com/varve-stream/varve/internal/testrig/kafkatest"
	"github.com/varve-stream/varve/topology"
)

// registry is a schema registry that can be told to fail.
type registry struct {
	*srfake.Registry
	w *world
	// status, unless it is 0, is the answer to everything.
	status, refused atomic.Int32
}

func (w *world) registry() *registry {
	r := &registry{Registry: srfake.New(), w: w}
	w.Cleanup(r.Close)
	r.Intercept(func(answer http.ResponseWriter, _ *http.Request) bool {
		status := r.status.Load()
		if status != 0 {
			r.refused.Add(1)
			answer.WriteHeader(int(status))
		}
		return status != 0
	})
	return r
}

// frame registers a schema, and returns what its records start with.
func (r *registry) frame(subject string, kind sr.SchemaType, text string) string {
	id, _, err := r.RegisterSchema(subject, sr.Schema{Type: kind, Schema: text})
	require.NoError(r.w, err)
	return string(binary.BigEndian.AppendUint32([]byte{0}, uint32(id)))
}

func (r *registry) define(nodes func(*topology.Builder)) {
	client, err := sr.NewClient(sr.URLs(r.URL()))
	require.NoError(r.w, err)
	b := topology.NewBuilder(r.w.name)
	b.OnError(topology.DeadLetter)
	nodes(b)
	r.w.job, err = b.Build(schemaregistry.Use(r.w.ctx(), client))
	require.NoError(r.w, err)
}

// long is Avro's spelling of a number.
func long(n int64) string { return string(binary.AppendVarint(nil, n)) }

func avroRecord(fields string) string {
	return `{"type":"record","name":"Sale","fields":[{"name":"id","type":"long"}` + fields + `]}`
}

func (w *world) awaitValues(topic string, want ...string) {
	var got []string
	kafkatest.Eventually(w, "the output is committed", func() bool {
		got = nil
		for _, r := range w.kafka.ReadCommitted(topic) {
			got = append(got, string(r.Value))
		}
		return len(got) >= len(want)
	})
	require.Equal(w, want, got)
}

func TestSchemasChangeMidBatchAndAnOutageIsWaitedOut(t *testing.T) {
	const at = `,{"name":"at","type":{"type":"long","logicalType":"timestamp-millis"}}`
	w := newWorld(t, 1)
	r, messages, fromMessages := w.registry(), w.kafka.Name("messages"), w.kafka.Name("from-messages")
	w.kafka.CreateTopic(messages, 1)
	first := r.frame(w.in+"-value", sr.TypeAvro, avroRecord(at))
	second := r.frame(w.in+"-value", sr.TypeAvro, avroRecord(at+`,{"name":"shop","type":"string","default":"web"}`))
	proto := r.frame(messages+"-value", sr.TypeProtobuf,
		`syntax = "proto3"; message A { int64 id = 1; optional string note = 2; } message B { message C { string note = 1; int64 id = 2; } }`)
	r.define(func(b *topology.Builder) {
		b.Source("sales", topology.Source{Topics: []string{w.in}, Format: topology.Format{Type: avro.Type}}).Sink("out", topology.Sink{Topic: w.out})
		b.Source("messages", topology.Source{Topics: []string{messages}, Format: topology.Format{Type: protobuf.Type}, Columns: "id: int64, note: string"}).
			Sink("rest", topology.Sink{Topic: fromMessages})
	})
	w.kafka.ProduceTo(w.in, 0, first+long(1)+long(1500), second+long(2)+long(0)+long(1)+"x", first+long(3)+long(-1))
	w.kafka.ProduceTo(messages, 0, proto+"\x00"+"\x08\x07", proto+long(2)+long(1)+long(0)+"\x0a\x02hi\x10\x08", proto+long(1)+long(0)+"\x08\x09")
	member := w.rig()
	member.start()
	want := []string{
		`{"id":1,"at":"1970-01-01T00:00:01.5Z","shop":"web"}`, `{"id":2,"at":"1970-01-01T00:00:00Z","shop":"x"}`, `{"id":3,"at":"1969-12-31T23:59:59.999Z","shop":"web"}`,
	}
	w.awaitValues(w.out, want...)
	w.awaitValues(fromMessages, `{"id":7,"note":null}`, `{"id":8,"note":"hi"}`, `{"id":9,"note":null}`)

	// A bare 404 is a proxy's, and says nothing about the schema.
	for i, status := range []int32{http.StatusServiceUnavailable, http.StatusNotFound, http.StatusUnauthorized} {
		newer := r.frame(w.in+"-value", sr.TypeAvro, avroRecord(at+fmt.Sprintf(`,{"name":"extra%d","type":"null","default":null}`, i)))
		r.refused.Store(0)
		r.status.Store(status)
		w.kafka.ProduceTo(w.in, 0, newer+long(4)+long(0))
		kafkatest.Eventually(w, "the registry is asked again", func() bool { return r.refused.Load() >= 3 })
		r.status.Store(0)
		want = append(want, `{"id":4,"at":"1970-01-01T00:00:00Z","shop":"web"}`)
		w.awaitValues(w.out, want...)
	}
	require.Empty(t, w.kafka.ReadCommitted(w.name+"-dead-letters"))
	require.Contains(t, member.logged("a node will try again")[0].ContextMap()["error"], "503")
	member.requireOneSession()
}

func TestOneUnframedRecordGivesOneDeadLetterThroughADeath(t *testing.T) {
	w := newWorld(t, 1)
	w.config.SessionTimeout = briefSession
	registry := w.registry()
	frame := registry.frame(w.in+"-value", sr.TypeAvro, avroRecord(""))
	registry.define(func(b *topology.Builder) {
		w.count(b.Source("in", topology.Source{Topics: []string{w.in}, Format: topology.Format{Type: avro.Type}, PartitionedBy: []string{"id"}}), "count")
	})
	w.runToEnd()
	var records []*kgo.Record
	for i := range 1000 {
		records = append(records, &kgo.Record{Topic: w.in, Value: []byte(frame + long(7))})
		if i == 500 {
			records[i].Value = []byte(`{"id":7}`)
		}
	}
	w.kafka.Produce(records...)
	r := w.rig()
	r.network.Once(kmsg.TxnOffsetCommit.Int16(), faults.BeforeReply, r.die)
	r.awaitDeath(r.start())

	w.runToEnd()
	w.awaitOutput(counts{7: 999})
	letters := w.kafka.ReadCommitted(w.name + "-dead-letters")
	require.Len(t, letters, 1)
	require.Equal(t, "500", header(letters[0], "varve-offset"))
	require.Contains(t, header(letters[0], "varve-error"), "lacks Confluent's framing")
}

func TestASinksSchemaIsRegisteredOrRefusedBeforeJoining(t *testing.T) {
	w := newWorld(t, 1)
	r := w.registry()
	define := func(format topology.Format) {
		r.define(func(b *topology.Builder) {
			b.Source("in", topology.Source{Topics: []string{w.in}, Columns: "id: int64"}).Sink("out", topology.Sink{Topic: w.out, Format: format})
		})
	}
	w.send(1, 1)
	define(topology.Format{Type: avro.Type, NoRegister: true})
	require.ErrorContains(t, w.tryToEnd(), fmt.Sprintf(`node "out": subject "%s-value": the registry does not have it`, w.out))

	r.Intercept(func(answer http.ResponseWriter, request *http.Request) bool {
		refuses := strings.HasSuffix(request.URL.Path, "/strict/versions")
		if refuses {
			http.Error(answer, `{"error_code":409,"message":"incompatible"}`, http.StatusConflict)
		}
		return refuses
	})
	define(topology.Format{Type: avro.Type, Subject: "strict"})
	require.ErrorContains(t, w.tryToEnd(), "the registry refuses the schema: incompatible")
	require.Empty(t, w.kafka.ReadCommitted(w.out))

	define(topology.Format{Type: avro.Type, SubjectNaming: "topic_record", Message: "shop.Sale"})
	r.status.Store(http.StatusBadGateway)
	w.start()
	kafkatest.Eventually(w, "the registry is asked again", func() bool { return r.refused.Load() >= 3 })
	r.status.Store(0)
	kafkatest.Eventually(w, "the schema is registered", func() bool { return r.SubjectExists(w.out + "-shop.Sale") })
	registered, _ := r.GetSchema(w.out+"-shop.Sale", 1)
	w.awaitValues(w.out, string(binary.BigEndian.AppendUint32([]byte{0}, uint32(registered.ID)))+long(1)+long(0))
}
