//go:build kafka

package main

import (
	"bytes"
	"database/sql"
	"encoding/json"
	"fmt"
	"math/big"
	"os"
	"regexp"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/varve-stream/varve/internal/testrig/apachekafka"
	"github.com/varve-stream/varve/internal/testrig/debezium"
	"github.com/varve-stream/varve/internal/testrig/kafkatest"
	"github.com/varve-stream/varve/internal/testrig/postgres"
)

// thingsAsJSON has the database itself spell each row as a sink does. %s adds to the exceptions.
const thingsAsJSON = `SELECT to_jsonb(things) || jsonb_build_object(
	'cash', cash::numeric, 'free', free::text, 'doc', doc::text, 'docb', docb::text, 'blob', encode(blob, 'base64'),
	'opens', extract(epoch FROM opens) * 1000000, 'opens_ms', extract(epoch FROM opens_ms) * 1000, 'took', extract(epoch FROM took) * 1000000,
	'opens_tz', (opens_tz AT TIME ZONE 'UTC')::time || 'Z', 'seen', (to_jsonb(seen AT TIME ZONE 'UTC') #>> '{}') || 'Z',
	'changed', (to_jsonb(changed) #>> '{}') || 'Z', 'changed_ms', (to_jsonb(changed_ms) #>> '{}') || 'Z' %s) FROM things`

// Unless told not to, Connect itself writes a column's default in place of its null.
const nullsAsDefaults = `, 'stock', coalesce(stock, 7)`

// The scripts make four reads, eight inserts, three updates and a delete.
const thingChanges = 16

type tableRow = map[string]any

func startDatabase(t *testing.T) (*kafkatest.Cluster, *postgres.Server, *sql.DB) {
	if os.Getenv("VARVE_TEST_BROKERS") == "" {
		own, err := apachekafka.Start(t.Context(), apachekafka.Config{})
		require.NoError(t, err)
		t.Cleanup(own.Close)
		t.Setenv("VARVE_TEST_BROKERS", own.Addrs()[0])
	}
	cluster := kafkatest.New(t)
	database, err := postgres.Start(t.Context())
	require.NoError(t, err)
	t.Cleanup(database.Close)
	db, err := sql.Open("pgx", database.URL)
	require.NoError(t, err)
	t.Cleanup(func() { _ = db.Close() })
	return cluster, database, db
}

func TestDebezium(t *testing.T) {
	cluster, database, db := startDatabase(t)
	defaults := debezium.Connector{Prefix: cluster.Name("defaults")}
	off := debezium.Connector{Prefix: cluster.Name("off"), Settings: debezium.SchemasOff()}
	flat := debezium.Connector{Prefix: cluster.Name("flat"), Settings: debezium.Flattened()}
	nulls := debezium.Connector{Prefix: cluster.Name("nulls"), Settings: debezium.NullsKept()}
	runScript(t, db, "before.sql")
	worker, err := debezium.Start(t.Context(), database, cluster.Brokers(), defaults, off, flat, nulls)
	require.NoError(t, err)
	t.Cleanup(worker.Close)
	runScript(t, db, "after.sql")
	for _, connector := range []debezium.Connector{defaults, off, flat, nulls} {
		topic := connector.Topic("things")
		kafkatest.Eventually(t, "every change to reach "+topic, func() bool { return len(cluster.ReadStable(topic)) >= thingChanges })
	}
	worker.Close()

	starter := func(t *testing.T, connector debezium.Connector) (pipeline, said string) {
		p := start(t, "init", "--topic", connector.Topic("things"), "--brokers", cluster.Brokers()[0])
		return p.succeeds(), p.stderr.String()
	}
	for name, test := range map[string]struct {
		connector  debezium.Connector
		exceptions string
	}{
		"default settings": {defaults, nullsAsDefaults},
		"nulls kept":       {nulls, ""},
		"flattened":        {flat, nullsAsDefaults},
	} {
		t.Run(name, func(t *testing.T) {
			pipeline, said := starter(t, test.connector)
			require.Empty(t, said)
			require.Equal(t, things(t, db, test.exceptions), runStarter(t, pipeline))
		})
	}
	t.Run("schemas off", func(t *testing.T) {
		pipeline, said := starter(t, off)
		for _, advice := range []string{"decimal(p,s)", "decimals: base64", "date(days)", "timestamp(us)"} {
			require.Contains(t, said, advice)
		}
		undeclared := runStarter(t, pipeline)["2"]
		require.Equal(t, []any{"1234", exactly("-719162")}, []any{undeclared["price"], undeclared["born"]}, "nothing is guessed")

		pipeline = strings.Replace(pipeline, "# format: {", "format: {", 1)
		for column, declared := range map[string]string{
			"price": "decimal(10,2)", "wide": "decimal(38,10)", "whole": "decimal(12,0)", "cash": "decimal(19,2)", "free": "decimal(20,6)",
			"prices": "list<decimal(10,2)>", "blob": "bytes", "born": "date(days)", "days": "list<date(days)>",
			"changed": "timestamp(us)", "changed_ms": "timestamp(ms)",
		} {
			line := regexp.MustCompile(`(?m)^ {8}` + column + `: .*`).FindString(pipeline)
			suggestion := regexp.MustCompile(`\d+,\d+`).ReplaceAllString(strings.Trim(strings.TrimPrefix(declared, "list"), "<>"), "p,s")
			require.Contains(t, line, suggestion, column)
			pipeline = strings.Replace(pipeline, line, fmt.Sprintf("%8s%s: %s", "", column, declared), 1)
		}
		require.Equal(t, things(t, db, nullsAsDefaults+", 'free', free"), runStarter(t, pipeline))
	})
}

func runScript(t *testing.T, db *sql.DB, name string) {
	script, err := os.ReadFile("testdata/debezium/" + name)
	require.NoError(t, err)
	_, err = db.ExecContext(t.Context(), string(script))
	require.NoError(t, err)
}

// runStarter runs what init wrote, under a new name and with one more sink, and returns the source's rows by id.
func runStarter(t *testing.T, pipeline string) map[string]tableRow {
	cluster := kafkatest.New(t)
	name := strings.ToLower(cluster.Name("job"))
	pipeline = regexp.MustCompile(`(?m)^name: .*`).ReplaceAllString(pipeline, "name: "+name)
	pipeline = regexp.MustCompile(`sink: .*`).ReplaceAllString(pipeline, "sink: {topic: "+name+"-totals}")
	pipeline += "  copy: {from: input, sink: {topic: " + name + "-copy}}\n"
	cluster.CreateTopic(name+"-copy", 1)
	start(t, "run", writeFile(t, "job.yaml", pipeline), "--brokers", cluster.Brokers()[0], "--state", t.TempDir(), "--stop-at-end").succeeds()
	for _, letter := range cluster.ReadCommitted(name + "-dead-letters") {
		t.Errorf("a dead letter: %s", letter.Headers)
	}
	table := standingRows(t, cluster, name+"-copy")
	counted := 0
	for _, total := range standingRows(t, cluster, name+"-totals") {
		rows, err := strconv.Atoi(fmt.Sprint(total["rows"]))
		require.NoError(t, err)
		counted += rows
	}
	require.Len(t, table, counted)
	return table
}

// standingRows returns each key's last row.
func standingRows(t *testing.T, cluster *kafkatest.Cluster, topic string) map[string]tableRow {
	table := map[string]tableRow{}
	for _, record := range cluster.ReadStable(topic) {
		if delete(table, string(record.Key)); record.Value != nil {
			table[string(record.Key)] = parseExactly(t, record.Value)
		}
	}
	return table
}

func things(t *testing.T, db *sql.DB, exceptions string) map[string]tableRow {
	rows, err := db.QueryContext(t.Context(), fmt.Sprintf(thingsAsJSON, exceptions))
	require.NoError(t, err)
	defer rows.Close()
	table := map[string]tableRow{}
	for rows.Next() {
		var text []byte
		require.NoError(t, rows.Scan(&text))
		row := parseExactly(t, text)
		table[fmt.Sprint(row["id"])] = row
	}
	require.NoError(t, rows.Err())
	require.Len(t, table, 11)
	return table
}

// parseExactly reads an object with each number as a fraction in its lowest terms, so that 1.50 equals 1.5 and nothing is rounded.
func parseExactly(t *testing.T, text []byte) (row tableRow) {
	decoder := json.NewDecoder(bytes.NewReader(text))
	decoder.UseNumber()
	require.NoError(t, decoder.Decode(&row))
	var reduce func(any) any
	reduce = func(value any) any {
		switch value := value.(type) {
		case json.Number:
			return exactly(value)
		case []any:
			for i, item := range value {
				value[i] = reduce(item)
			}
		case tableRow:
			for name, member := range value {
				value[name] = reduce(member)
			}
		}
		return value
	}
	reduce(row)
	return row
}

func exactly(number json.Number) json.Number {
	fraction, _ := new(big.Rat).SetString(string(number)) // the decoder has checked it
	return json.Number(fraction.RatString())
}
