package topologytest_test

import (
	"encoding/base64"
	"fmt"
	"strings"
	"testing"
	"testing/fstest"

	"github.com/stretchr/testify/require"

	"github.com/varve-stream/varve/topology"
	"github.com/varve-stream/varve/topology/topologytest"
)

const unavailable = "__debezium_unavailable_value"

func changesByID(t *testing.T, changes topology.Changes, columns string) *topologytest.Driver {
	return through(t, topology.Source{Changes: changes, PrimaryKey: []string{"id"}, Columns: columns}, topology.Sink{})
}

// standing returns each key's last value in topic "out".
func standing(d *topologytest.Driver) map[string]string {
	rows := map[string]string{}
	for _, r := range d.Records("out") {
		if rows[string(r.Key)] = string(r.Value); r.Value == nil {
			delete(rows, string(r.Key))
		}
	}
	return rows
}

func keyedRecord(key, value string) topologytest.Record {
	if value == "" {
		return topologytest.Record{Key: []byte(key)}
	}
	return topologytest.Record{Key: []byte(key), Value: []byte(value)}
}

func TestATombstonesKeyMayHaveAnyUsualSpelling(t *testing.T) {
	for _, spelling := range []string{
		"7", `"7"`, `{"id":7}`, "Struct{id=7}", "\x00\x00\x00\x07", "\x00\x00\x00\x00\x00\x00\x00\x07",
		`{"schema":{"type":"struct","fields":[{"type":"int32","field":"id"}]},"payload":{"id":7}}`, `{"schema":{"type":"int32"},"payload":7}`,
	} {
		d := changesByID(t, topology.Upsert, "id: int64")
		d.Send("in", keyedRecord(spelling, ""), keyedRecord(spelling, `{"id":7}`))
		require.Len(t, standing(d), 1, spelling)
		d.Crash()
		d.Send("in", keyedRecord(spelling, ""))
		require.Empty(t, standing(d), spelling)
		require.Empty(t, reasons(d), spelling)
	}
}

func TestATombstoneThatCouldDeleteNothingIsBad(t *testing.T) {
	d := changesByID(t, topology.Upsert, "id: string")
	d.Send("in", topologytest.Record{}, keyedRecord(`{"other":1}`, ""), keyedRecord("k1", `{"id":"a"}`), keyedRecord("k1", ""))
	require.Len(t, reasons(d), 3)
	for i, want := range []string{"key is null", `does not hold column "id"`, "are not their rows'"} {
		require.Contains(t, reasons(d)[i], want)
	}
}

func TestAKeyMayBeOnlyInTheKafkaKey(t *testing.T) {
	d := through(t, topology.Source{Changes: topology.Upsert, PrimaryKey: []string{"id"}, KeyColumns: "id: string", Columns: "n: int64"}, topology.Sink{})
	d.Send("in", keyedRecord("a", `{"n":1}`), keyedRecord("b", `{"n":2}`), keyedRecord("a", ""), keyedRecord("c", `{"n":3}`), keyedRecord("c", `{"n":"x"}`))
	require.Equal(t, map[string]string{"b": `{"n":2,"id":"b"}`}, standing(d))
}

func TestAnUnavailableValueKeepsTheStoredOne(t *testing.T) {
	quoted, numbers := `"`+unavailable+`"`, strings.ReplaceAll(fmt.Sprintf("%d", []byte(unavailable)), " ", ",")
	encoded := `"` + base64.StdEncoding.EncodeToString([]byte(unavailable)) + `"`
	for _, c := range []struct{ declared, value, placeholder string }{
		{"string", `"long"`, quoted},
		{"string", `"AAE="`, encoded},
		{"bytes", `"AAE="`, encoded},
		{"list<string>", `["a","b"]`, "[" + quoted + "]"},
		{"list<string>", `["a","b"]`, `["b68a35a7-17ad-35b3-af2a-ae46edb4545a"]`},
		{"list<bytes>", `["AAE="]`, "[" + encoded + "]"},
		{"list<int32>", `[1,2]`, numbers},
		{"list<float64>", `[1.5]`, numbers},
		{"list<decimal(9,1)>", `[1.5]`, numbers},
		{"list<date(days)>", `[]`, numbers},
		{"list<timestamp(us)>", `[]`, numbers},
		{"map<string, string>", `{"a":"b"}`, "{" + quoted + ":" + quoted + "}"},
		{"struct<a: int64>", `{"a":1}`, quoted},
	} {
		row := func(id int, v string, n int) string { return fmt.Sprintf(`{"id":%d,"v":%s,"n":%d}`, id, v, n) }
		for changes, form := range map[topology.Changes]string{topology.Upsert: "%s", topology.Debezium: `{"op":"u","after":%s}`} {
			d := changesByID(t, changes, "id: int64, v: "+c.declared+", n: int64")
			send := func(rows ...string) {
				for i := range rows {
					rows[i] = fmt.Sprintf(form, rows[i])
				}
				d.Send("in", valued(rows...)...)
			}
			send(row(1, c.value, 0), row(1, c.placeholder, 1), row(2, c.placeholder, 1), row(1, c.placeholder, 2))
			require.Equal(t, map[string]string{"1": row(1, c.value, 2)}, standing(d), c)
			d.Crash()
			send(row(1, c.placeholder, 3))
			require.Equal(t, map[string]string{"1": row(1, c.value, 3)}, standing(d), c)
			require.Len(t, reasons(d), 1, c)
			require.Contains(t, reasons(d)[0], "REPLICA IDENTITY")
		}
	}
}

func TestABadChangeIsSetAsideAndLeavesNoStaleRow(t *testing.T) {
	for _, c := range []struct {
		key, event, reason string
		rows               int
	}{
		{"", `{"op":"u","after":{"id":1,"n":"x"}}`, "cannot read", 0},
		{"1", `{"op":"u","aft`, "invalid JSON", 0},
		{"1", `{"op":"x","after":{"id":1,"n":2}}`, `op is "x"`, 1},
		{"", `{"op":"c","after":{"n":2}}`, "has no key", 1},
		{"", `{"op":"d","before":null}`, "has no key", 1},
		{"", `{"after":{"id":1}}`, "changes: upsert", 1},
	} {
		d := changesByID(t, topology.Debezium, "id: int64, n: int64")
		d.Send("in", raw(`{"op":"c","after":{"id":1,"n":1}}`))
		d.Commit()
		bad := raw(c.event)
		if c.key != "" {
			bad.Key = []byte(c.key)
		}
		d.Send("in", bad)
		require.Len(t, standing(d), c.rows, c.event)
		require.Len(t, reasons(d), 1, c.event)
		require.Contains(t, reasons(d)[0], c.reason)
	}
}

func TestEventsAreReadInEveryFormat(t *testing.T) {
	type account struct {
		ID   int64  `json:"id"`
		Name string `json:"name"`
	}
	type change struct {
		Op     string   `json:"op"`
		Before *account `json:"before"`
		After  *account `json:"after"`
	}
	for _, format := range []string{"json", "avro", "protobuf"} {
		b := topology.NewBuilder("job")
		source := topology.Source{Topics: []string{"in"}, Format: topology.Format{Type: format}, Changes: topology.Debezium, PrimaryKey: []string{"id"}}
		topology.Read[account](b, "accounts", source).Sink("out", topology.Sink{Topic: "out"})
		d := topologytest.New(t, b)
		d.Send("in", change{"r", nil, &account{0, "a"}}, change{"c", nil, &account{2, "b"}}, change{"c", nil, &account{3, "c"}})
		d.Commit()
		d.Send("in", change{"u", nil, &account{0, unavailable}}, change{"d", &account{ID: 2}, nil}, change{"u", &account{ID: 3}, &account{4, unavailable}})
		require.Equal(t, map[string]string{"0": `{"id":0,"name":"a"}`, "4": `{"id":4,"name":"c"}`}, standing(d), format)
		d.Send("in", change{Op: "t"}, change{"c", nil, &account{5, "e"}})
		require.Equal(t, map[string]string{"5": `{"id":5,"name":"e"}`}, standing(d), format)
	}
}

func TestATombstonesKeyMayBeFramedAsTheValuesAre(t *testing.T) {
	type row struct {
		ID int64 `json:"id"`
	}
	for _, name := range []string{"avro", "protobuf"} {
		format := topology.Format{Type: name}
		source := topology.Source{Format: format, Changes: topology.Upsert, PrimaryKey: []string{"id"}, Columns: "id: int64, n: int64"}
		// The job's own sink writes such keys, and registers their schema.
		b := throughJob(source, topology.Sink{})
		b.Source("keys", topology.Source{Topics: []string{"keys"}, Columns: "id: int64"}).
			Sink("framed", topology.Sink{Topic: "framed", Key: []string{"id"}, KeyFormat: format})
		d := topologytest.New(t, b)
		d.Send("keys", row{100_000})
		d.Send("in", row{100_000}, row{2})
		require.Len(t, standing(d), 2, name)
		d.Send("in", topologytest.Record{Key: d.Records("framed")[0].Key})
		require.Empty(t, reasons(d), name)
		require.Len(t, standing(d), 1, name)
	}
}

func TestASourceOfChangesIsChecked(t *testing.T) {
	id := []string{"id"}
	for want, source := range map[string]topology.Source{
		"add changes: upsert":         {PrimaryKey: id},
		"as in primary_key: [id]":     {Changes: topology.Upsert},
		`changes cannot be "cdc"`:     {Changes: "cdc", PrimaryKey: id},
		`no column "key"`:             {Changes: topology.Debezium, PrimaryKey: []string{"key"}},
		"only columns of primary_key": {Changes: topology.Upsert, PrimaryKey: id, PartitionedBy: []string{"n"}},
		"rows have no event time":     {Changes: topology.Upsert, PrimaryKey: id, EventTime: topology.EventTime{Column: "n"}},
	} {
		source.Columns = "id: int64, n: int64"
		requireRefused(t, throughJob(source, topology.Sink{}), want)
	}
}

func TestATombstonesTimeMayBeACountOrText(t *testing.T) {
	for _, key := range []string{`{"id":19800}`, "2024-03-18"} {
		d := changesByID(t, topology.Upsert, "id: date(days)")
		d.Send("in", keyedRecord(key, `{"id":19800}`))
		require.Len(t, standing(d), 1)
		d.Send("in", keyedRecord(key, ""))
		require.Empty(t, standing(d))
	}
}

func TestADeployFindsColumnsThatNoNodeHadRead(t *testing.T) {
	job := func(columns string, shown ...string) *topology.Builder {
		source := topology.Source{Changes: topology.Upsert, PrimaryKey: []string{"id"}, Columns: columns, AddedColumns: shown[2:]}
		return throughJob(source, topology.Sink{}, func(s topology.Stream) topology.Stream { return s.Select("shown", shown...) })
	}
	d := topologytest.New(t, job("id: int64, a: int64, b: int64", "id", "a"))
	d.Send("in", raw(`{"id":1,"a":2,"b":3}`))
	d.Commit()
	d.Redeploy(job("id: int64, a: int64, b: int64, added: int64", "id", "b", "added"))
	require.Equal(t, map[string]string{"1": `{"id":1,"b":3,"added":null}`}, standing(d))
}

func TestAValueOfOneColumnMayBeMarkedAsDeletedOrBeBare(t *testing.T) {
	source := topology.Source{Changes: topology.Upsert, PrimaryKey: []string{"id"}, KeyColumns: "id: int64", Columns: "n: int64"}
	d := through(t, source, topology.Sink{})
	d.Send("in", keyedRecord("1", `{"n":5}`), keyedRecord("2", `{"schema":{"type":"int64"},"payload":6}`), keyedRecord("3", `{"n":7,"__deleted":"false"}`))
	d.Commit()
	d.Send("in", keyedRecord("1", `{"id":1,"n":5,"__deleted":"true"}`))
	require.Empty(t, reasons(d))
	require.Equal(t, map[string]string{"2": `{"n":6,"id":2}`, "3": `{"n":7,"id":3}`}, standing(d))

	// The job's own sinks frame a bare value and two records.
	source.Format = topology.Format{Type: "avro"}
	b := throughJob(source, topology.Sink{})
	rows := b.Source("rows", topology.Source{Topics: []string{"rows"}, Columns: "n: int64, __deleted: string"})
	rows.Sink("records", topology.Sink{Topic: "records", Format: source.Format})
	rows.Sink("bare", topology.Sink{Topic: "bare", Key: []string{"n"}, KeyFormat: source.Format})
	d = topologytest.New(t, b)
	d.Send("rows", keyedRecord("", `{"n":5}`), keyedRecord("", `{"n":5,"__deleted":"true"}`))
	records := d.Records("records")
	d.Send("in", keyedRecord("1", string(records[0].Value)), keyedRecord("2", string(d.Records("bare")[0].Key)), keyedRecord("1", string(records[1].Value)))
	require.Empty(t, reasons(d))
	require.Equal(t, map[string]string{"2": `{"n":5,"id":2}`}, standing(d))
}

func avroFile(name, fields string) topology.Format {
	schema := `{"type":"record","name":"` + name + `","fields":[` + fields + `]}`
	return topology.Format{Type: "avro", Schema: "r.avsc", Files: fstest.MapFS{"r.avsc": {Data: []byte(schema)}}}
}

func TestTheMarkOfADeleteIsReadWhicheverSchemaHasIt(t *testing.T) {
	const id, mark = `{"name":"id","type":["null","long"]}`, `,{"name":"__deleted","type":["null","string"]}`
	for name, fields := range map[string]string{"both": id + mark, "the writer's": id} {
		format := avroFile("job.records", fields)
		format.Framing = "confluent"
		b := throughJob(topology.Source{Format: format, Changes: topology.Upsert, PrimaryKey: []string{"id"}}, topology.Sink{})
		b.Source("rows", topology.Source{Topics: []string{"rows"}, Columns: "id: int64, __deleted: string"}).
			Sink("records", topology.Sink{Topic: "records", Format: topology.Format{Type: "avro"}})
		d := topologytest.New(t, b)
		d.Send("rows", keyedRecord("", `{"id":1}`), keyedRecord("", `{"id":2}`), keyedRecord("", `{"id":1,"__deleted":"true"}`))
		for _, r := range d.Records("records") {
			d.Send("in", topologytest.Record{Value: r.Value})
		}
		require.Empty(t, reasons(d), name)
		require.Equal(t, map[string]string{"2": `{"id":2}`}, standing(d), name)
	}
}

func TestOnlyTheKeyOfAFlattenedDeleteNeedBeTrue(t *testing.T) {
	d := changesByID(t, topology.Upsert, "id: int64, attrs: struct<a: int64>")
	d.Send("in", keyedRecord("1", `{"id":1,"attrs":{"a":1}}`), keyedRecord("1", `{"id":1,"attrs":"","__deleted":"true"}`))
	require.Empty(t, reasons(d))
	require.Empty(t, standing(d))
	d.Send("in", keyedRecord("1", `{"id":1,"attrs":"","__deleted":"false"}`))
	require.Len(t, reasons(d), 1)
}
