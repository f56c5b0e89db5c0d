//go:build unix

// Package debezium runs real Kafka Connect with Debezium's PostgreSQL connector on loopback, for tests.
package debezium

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"maps"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/varve-stream/varve/internal/testrig/jvm"
	"github.com/varve-stream/varve/internal/testrig/postgres"
)

const startLimit = 5 * time.Minute

// Connector captures every table of the database. But for its Settings, it has the defaults of Connect and Debezium:
// JSON with schemas, a snapshot first, and a tombstone after each delete.
type Connector struct {
	// Prefix starts the names of its topics, which have one partition unless they exist.
	Prefix string
	// Settings are as Connect's documentation spells them, such as those of [SchemasOff].
	Settings map[string]string
}

// Topic names the topic of a table in the schema public.
func (c Connector) Topic(table string) string { return c.Prefix + ".public." + table }

// SchemasOff returns the settings that leave Connect's envelope off keys and values.
func SchemasOff() map[string]string {
	return map[string]string{
		"key.converter": jsonConverter, "key.converter.schemas.enable": "false",
		"value.converter": jsonConverter, "value.converter.schemas.enable": "false",
	}
}

// NullsKept returns the settings under which a null is not replaced by its column's default.
func NullsKept() map[string]string {
	return map[string]string{"value.converter": jsonConverter, "value.converter.replace.null.with.default": "false"}
}

// Flattened returns the settings that write each row's new state in place of the change event, with __deleted.
func Flattened() map[string]string {
	return map[string]string{
		"transforms": "flat", "transforms.flat.type": "io.debezium.transforms.ExtractNewRecordState",
		"transforms.flat.delete.tombstone.handling.mode": "rewrite",
	}
}

const jsonConverter = "org.apache.kafka.connect.json.JsonConverter"

// Worker is a running standalone worker of Kafka Connect.
type Worker struct {
	dir     string
	process *jvm.Process
}

// Start returns once every connector has taken its snapshot and follows the database's log.
// Records reach the brokers a little later. The context bounds only the start.
func Start(ctx context.Context, database *postgres.Server, brokers []string, connectors ...Connector) (_ *Worker, err error) {
	jars, err := jvm.Fetch(ctx, "fetch-debezium")
	if err != nil {
		return nil, err
	}
	w := &Worker{}
	if w.dir, err = os.MkdirTemp("", "varve-connect-"); err != nil {
		return nil, err
	}
	defer func() {
		if err != nil {
			w.Close()
		}
	}()
	files, err := w.configure(database.URL, brokers, connectors)
	if err != nil {
		return nil, fmt.Errorf("configuring Kafka Connect: %w", err)
	}
	w.process, err = jvm.Start(jvm.Config{Jars: jars, Log: filepath.Join(w.dir, "connect.log")}, "org.apache.kafka.connect.cli.ConnectStandalone", files...)
	if err != nil {
		return nil, err
	}
	if err := w.awaitStreaming(ctx, database.URL, len(connectors)); err != nil {
		return nil, fmt.Errorf("starting Kafka Connect: %w: %s", err, w.LogTail())
	}
	return w, nil
}

// configure writes the worker's file and then each connector's, and returns their paths.
func (w *Worker) configure(databaseURL string, brokers []string, connectors []Connector) (files []string, err error) {
	database, err := url.Parse(databaseURL)
	if err != nil {
		return nil, err
	}
	all := []map[string]string{{
		"bootstrap.servers": strings.Join(brokers, ","), "listeners": "http://127.0.0.1:0",
		"key.converter": jsonConverter, "value.converter": jsonConverter,
		"offset.storage.file.filename": filepath.Join(w.dir, "offsets"),
		// The default also searches every class of every jar.
		"plugin.discovery": "service_load",
	}}
	for i, connector := range connectors {
		name := fmt.Sprint("capture_", i)
		settings := map[string]string{
			"name": name, "slot.name": name, "publication.name": name, "topic.prefix": connector.Prefix,
			"connector.class": "io.debezium.connector.postgresql.PostgresConnector", "plugin.name": "pgoutput",
			"database.hostname": database.Hostname(), "database.port": database.Port(),
			"database.user": database.User.Username(), "database.dbname": strings.TrimPrefix(database.Path, "/"),
			"topic.creation.default.partitions": "1", "topic.creation.default.replication.factor": "-1",
		}
		maps.Copy(settings, connector.Settings)
		all = append(all, settings)
	}
	for i, settings := range all {
		var text strings.Builder
		for name, value := range settings {
			fmt.Fprintf(&text, "%s=%s\n", name, strings.ReplaceAll(value, `\`, `\\`))
		}
		files = append(files, filepath.Join(w.dir, fmt.Sprint(i, ".properties")))
		if err := os.WriteFile(files[i], []byte(text.String()), 0o600); err != nil {
			return nil, err
		}
	}
	return files, nil
}

func (w *Worker) awaitStreaming(ctx context.Context, databaseURL string, connectors int) error {
	db, err := sql.Open("pgx", databaseURL)
	if err != nil {
		return err
	}
	defer db.Close()
	ctx, cancel := context.WithTimeout(ctx, startLimit)
	defer cancel()
	for {
		var streaming int
		err := db.QueryRowContext(ctx, `SELECT count(*) FROM pg_stat_replication WHERE state IN ('catchup', 'streaming')`).Scan(&streaming)
		if err != nil || streaming >= connectors {
			return err
		}
		select {
		case <-time.After(100 * time.Millisecond):
		case <-w.process.Exited():
			return errors.New("it exited")
		case <-ctx.Done():
			return context.Cause(ctx)
		}
	}
}

// LogTail gives the worker's last warnings and errors, which say why a connector has stopped.
func (w *Worker) LogTail() string { return w.process.LogTail() }

// Close kills the worker and removes its files. It may be called twice.
func (w *Worker) Close() {
	if w.process != nil {
		w.process.Kill()
	}
	_ = os.RemoveAll(w.dir) // it is in the system's temporary folder
}
