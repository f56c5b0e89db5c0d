package main

import (
	"encoding/json"
	"encoding/pem"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/sr/srfake"

	"github.com/varve-stream/varve/internal/testrig/kafkatest"
)

type tailed struct {
	Topic, Reason, Undecoded string
	Offset                   int64
	Key, Value               json.RawMessage
}

func tailedValues(t *testing.T, printed string) (values []string) {
	for _, r := range parseLines[tailed](t, printed) {
		values = append(values, string(r.Value))
	}
	return values
}

const shopRows = "Shop;Unit price;Day\r\nweb;1,50;2024-03-01\r\nweb;2,25;2024-03-02\r\ntown;NA;2024-03-02\r\n"

func TestInitWritesAPipelineThatRunsOnItsFile(t *testing.T) {
	t.Parallel()
	for name, rows := range map[string]string{
		"Shop Sales.csv": shopRows,
		"odd.jsonl": `{"Shop":"web","a: b":{"null":[{"#x":1.5,"y,":"2024-03-01"}]},"__id":1}
{"Shop":"web"}
{"Shop":"town"}`,
	} {
		file, pipeline := writeFile(t, name, rows), filepath.Join(t.TempDir(), "pipeline.yaml")
		start(t, "init", file, "-o", pipeline).succeeds()
		start(t, "init", file, "-o", pipeline).fails(2, "exists")
		want := []string{`{"Shop":"web","rows":2}`, `{"Shop":"town","rows":1}`}
		if rows == shopRows {
			want = []string{`{"Shop":"web","rows":2,"total":3.7500}`, `{"Shop":"town","rows":1,"total":null}`}
		}
		require.ElementsMatch(t, want,
			tailedValues(t, start(t, "try", pipeline, "--input", "input="+file, "--partitions", "1").succeeds()))
	}
	file, pipeline := writeFile(t, "claims.csv", "Claim ID,Team,Amount: (USD's)\nC1,web,1.50\nC2,web,2.25\nC3,web,\n"), filepath.Join(t.TempDir(), "pipeline.yaml")
	start(t, "init", file, "-o", pipeline).succeeds()
	totals := tailedValues(t, start(t, "try", pipeline, "--input", file, "--partitions", "1").succeeds())
	require.JSONEq(t, `{"Team":"web","rows":3,"total":3.75}`, totals[len(totals)-1], "it groups by what repeats, and sums the money")
	start(t, "init").fails(2, "needs a FILE, or --topic")
}

// guardedRegistry serves a registry over TLS, to the user ada alone, and returns the environment that reaches it.
func guardedRegistry(t *testing.T) (*srfake.Registry, []string) {
	registry := srfake.New()
	t.Cleanup(registry.Close)
	server := httptest.NewTLSServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if user, password, _ := r.BasicAuth(); user+":"+password == "ada:s3cret" || r.Header.Get("Authorization") == "Bearer t0ken" {
			registry.Handler().ServeHTTP(w, r)
		} else {
			w.WriteHeader(http.StatusUnauthorized)
		}
	}))
	t.Cleanup(server.Close)
	authority := writeFile(t, "ca.pem", string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw})))
	return registry, []string{"VARVE_SCHEMA_REGISTRY=" + server.URL, "VARVE_SCHEMA_REGISTRY_CA=" + authority}
}

func TestLoadRunTailAndInitInEveryFormat(t *testing.T) {
	for _, format := range []string{"avro", "protobuf", "json_schema", "arrow", "{type: json, compression: zstd}"} {
		t.Run(format, func(t *testing.T) {
			t.Parallel()
			cluster := kafkatest.New(t)
			registry, env := guardedRegistry(t)
			name, in, out := cluster.Name("job"), cluster.Name("in"), cluster.Name("out")
			env = append(env, "VARVE_BROKERS="+cluster.Brokers()[0], "VARVE_STATE="+t.TempDir())
			c := call{env: append(env, "VARVE_SCHEMA_REGISTRY_USER=ada", "VARVE_SCHEMA_REGISTRY_PASSWORD=s3cret")}
			pipeline, file := writeFile(t, "job.yaml", fmt.Sprintf(`
name: %s
on_error: dead_letter
nodes:
  sales: {source: {topic: %s, format: %s, columns: {shop: string, day: date}}}
  totals: {from: sales, aggregate: {values: {rows: count(), last: max(day)}}}
  out: {from: totals, sink: {topic: %s, format: %[3]s}}
`, name, in, format, out)), writeFile(t, "rows.csv", shopRows)
			const total = `{"rows":3,"last":"2024-03-02"}`

			require.Contains(t, c.start(t, "try", pipeline, "--input", "sales="+file, "--partitions", "1").succeeds(), total)
			require.False(t, registry.SubjectExists(in+"-value") || registry.SubjectExists(out+"-value"), "a trial registers nothing")
			c.start(t, "tail", pipeline, "out").fails(1, "does not exist yet")

			c.start(t, "load", pipeline, "sales", file, "--partitions", "1").succeeds()
			cluster.ProduceTo(in, 0, "junk")
			if format != "arrow" { // there the one good record is no majority
				starter := c.start(t, "init", "--topic", in).succeeds()
				spelt := strings.Replace(format, "protobuf", `{type: protobuf, message: "NAME"}`, 1)
				starter = regexp.MustCompile(`message: ".*\.sales"`).ReplaceAllString(starter, `message: "NAME"`)
				require.Contains(t, starter, "format: "+spelt+"\n      columns:\n        shop: string\n")
				require.Contains(t, starter, "day: date\n")
			}
			follower := call{env: append(env, "VARVE_SCHEMA_REGISTRY_TOKEN=t0ken")}.start(t, "tail", pipeline, out, "--follow", "--all")
			c.start(t, "run", pipeline, "--stop-at-end").succeeds()
			follower.await(&follower.stdout, total)
			follower.signal(os.Interrupt).exits(0)

			last := parseLines[tailed](t, c.start(t, "tail", pipeline, "sales", "-n", "2").succeeds())
			require.Len(t, last, 2)
			require.Contains(t, string(last[0].Value), `{"shop":"town",`)
			require.NotEmpty(t, last[1].Undecoded)
			letters := parseLines[tailed](t, c.start(t, "tail", pipeline, "dead-letters").succeeds())
			require.Equal(t, []tailed{{Topic: name + "-dead-letters", Reason: last[1].Undecoded, Key: []byte("null"), Value: []byte(`"junk"`)}}, letters)
			require.NotEmpty(t, c.start(t, "tail", pipeline, "barriers").succeeds())
		})
	}
}

func TestWhatAFormatLacksIsNamed(t *testing.T) {
	t.Parallel()
	cluster := kafkatest.New(t)
	_, env := guardedRegistry(t)
	in := cluster.Name("in")
	cluster.CreateTopic(in, 1)
	pipeline := func(source string) string {
		return writeFile(t, "job.yaml", fmt.Sprintf("name: %s\nnodes:\n  in: {source: {topic: %s, %s}}\n  out: {from: in, sink: {topic: %s}}", cluster.Name("job"), in, source, cluster.Name("out")))
	}
	declared, brokers := pipeline("format: avro, columns: {n: int64}"), "--brokers="+cluster.Brokers()[0]
	start(t, "check", declared).succeeds()
	start(t, "run", declared, brokers, "--state", t.TempDir()).fails(1, `node "in"`, "--schema-registry")
	start(t, "check", declared, "--schema-registry", "http://ada:s3cret@127.0.0.1:1").fails(2, "holds credentials")
	start(t, "try", declared, "--input", "in="+writeFile(t, "n.csv", "n\n1\nmany\n")).fails(1, "line 3", "cannot be written as avro")
	call{env: env}.start(t, "check", pipeline("format: avro")).fails(2, "401", "check the credentials")
	call{env: append(env, "VARVE_SCHEMA_REGISTRY_TOKEN=t0ken")}.start(t, "check", pipeline("format: avro")).fails(2, in+"-value", "does not have it")
}
