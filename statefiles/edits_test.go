package statefiles_test

import (
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/varve-stream/varve/internal/testrig/kafkatest"
	"github.com/varve-stream/varve/runner"
	"github.com/varve-stream/varve/statefiles"
	"github.com/varve-stream/varve/statestore"
	"github.com/varve-stream/varve/topology"
)

// counts has a node whose keys a producer placed, one whose keys the job places, and one that keeps more than it shows.
func counts(in topology.Stream) map[string]topology.Stream {
	n := []topology.Column{topology.As("n", "count()")}
	return map[string]topology.Stream{
		"ids":   in.Aggregate("ids", topology.Aggregate{By: []string{"id"}, Values: n}),
		"shops": in.Aggregate("shops", topology.Aggregate{By: []string{"shop"}, Values: n}),
		"means": in.Aggregate("means", topology.Aggregate{By: []string{"id"}, Values: []topology.Column{topology.As("mean", "avg(amount)")}}),
	}
}

func (w *world) write(dir string, files map[string]string) string {
	for name, text := range files {
		require.NoError(w, os.WriteFile(filepath.Join(dir, name), []byte(text), 0o600))
	}
	return dir
}

func TestTablesThatSomebodyMadeStartAJob(t *testing.T) {
	w := newWorld(t)
	j := w.job("job", counts)
	w.send(50)
	fromNow := j.with(func(c *runner.Config) { c.StartAt = runner.Latest() })
	partitioner := ""
	try := func(files map[string]string, ignoreOffsets bool) error {
		_, err := statefiles.Import(w.ctx(), fromNow, w.write(t.TempDir(), files), statefiles.ImportOptions{IgnoreOffsets: ignoreOffsets, Partitioner: partitioner})
		return err
	}
	const header = "id,n,__partition\n"
	for want, files := range map[string]map[string]string{
		"it has no tables":        {},
		"shop.csv is no table":    {"shop.csv": ""},
		"in two formats":          {"shops.csv": "", "shops.jsonl": ""},
		"keeps more than":         {"means.csv": ""},
		"did not finish":          {"UNFINISHED": ""},
		"is damaged":              {"manifest.json": "{"},
		"use a later one":         {"manifest.json": `{"version":2}`},
		"__partition":             {"ids.csv": "id,n\n1,1\n"},
		"0 to 2":                  {"ids.csv": header + "1,1,3\n"},
		"a key has one":           {"ids.csv": header + "1,1,0\n1,1,1\n"},
		"is not where a producer": {"ids.csv": header + "1,1,0\n2,1,0\n3,1,0\n4,1,0\n5,1,0\n6,1,0\n"},
		"an earlier row has the":  {"shops.csv": "shop,n\na,1\nb,1\na,2\n"},
	} {
		require.ErrorContains(t, try(files, true), want)
	}
	saved := map[string]string{"shops.csv": "\ufeffN;Shop\r\n1000;Zoë\r\n;\r\n", ".DS_Store": "", "ids.jsonl": `{"id":4,"n":10}`}
	partitioner = "murmur2"
	require.ErrorContains(t, try(saved, false), "--start-at")
	require.NoError(t, try(saved, true))
	require.ErrorContains(t, try(saved, true), "has run before")

	w.kafka.Produce(&kgo.Record{Topic: w.in, Key: []byte("4"), Value: []byte(`{"id":4,"shop":"Zoë","at":"2024-05-02T00:00:00Z"}`)})
	rows := j.rows(j.catchUp())
	require.Equal(t, []string{`{"shop":"Zoë","n":1001}`, `{"id":4,"n":11}`}, append(rows["shops"], rows["ids"]...))
}

func TestAnImportOntoAnotherTopicMustBeToldWhereToBegin(t *testing.T) {
	w := newWorld(t)
	shops := func(in topology.Stream) map[string]topology.Stream {
		return map[string]topology.Stream{"shops": in.Aggregate("shops", topology.Aggregate{By: []string{"shop"}, Values: []topology.Column{topology.As("n", "count()")}})}
	}
	w.send(20)
	dir := w.export(w.job("old", shops).catchUp(), "arrow")
	w.in = w.kafka.Name("mirror")
	w.kafka.CreateTopic(w.in, 3)
	_, err := statefiles.Import(w.ctx(), w.job("next", shops).GroupRunner, dir, statefiles.ImportOptions{})
	require.ErrorContains(t, err, "may hold the same records")
}

func TestAnImportReadsAllOfAPartitionThatItsExportLacks(t *testing.T) {
	w := newWorld(t)
	total := func(in topology.Stream) map[string]topology.Stream {
		return map[string]topology.Stream{"total": in.Aggregate("total", topology.Aggregate{By: []string{"amount"}, Values: []topology.Column{topology.As("n", "count()")}})}
	}
	dir := w.export(w.job("old", total).catchUp(), "arrow")
	_, err := w.kafka.Admin().UpdatePartitions(w.ctx(), 4, w.in)
	require.NoError(t, err)
	kafkatest.Eventually(t, "the topic has grown", func() bool {
		ends, err := w.kafka.Admin().ListEndOffsets(w.ctx(), w.in)
		return err == nil && ends.Error() == nil && len(ends[w.in]) == 4
	})
	w.kafka.ProduceTo(w.in, 3, `{"amount":7}`)
	next := w.job("next", total)
	w.kafka.CreateTopic(next.topology.Name()+"-total-repartition", 3)
	_, err = statefiles.Import(w.ctx(), next.with(func(c *runner.Config) { c.StartAt = runner.Latest() }), dir, statefiles.ImportOptions{})
	require.NoError(t, err)
	require.Len(t, next.rows(next.catchUp())["total"], 1)
}

func TestAnEditIsImportedOrRefusedAndNeverLost(t *testing.T) {
	w := newWorld(t)
	old, next := w.job("old", counts), w.job("next", counts)
	w.send(50)
	exported := old.catchUp()
	dir := w.export(exported, "csv")
	_, err := statefiles.Export(w.ctx(), exported, dir, "csv")
	require.ErrorContains(t, err, "not empty")
	shops, err := os.ReadFile(filepath.Join(dir, "shops.csv"))
	require.NoError(t, err)
	require.Contains(t, string(shops), "'=1+1", "a spreadsheet would run the cell")

	try := func(j *job, dir string) error {
		_, err := statefiles.Import(w.ctx(), j.GroupRunner, dir, statefiles.ImportOptions{})
		return err
	}
	w.write(dir, map[string]string{"shops.csv": string(shops) + "new,7,\n", "means.csv": "id,mean,__partition\n"})
	require.ErrorContains(t, try(next, dir), "means.csv has been changed")
	require.NoError(t, os.Remove(filepath.Join(dir, "means.csv")))
	require.NoError(t, os.Rename(filepath.Join(dir, "ids.csv"), filepath.Join(dir, "aside")))
	require.ErrorContains(t, try(next, dir), "ids.csv")
	require.NoError(t, os.Rename(filepath.Join(dir, "aside"), filepath.Join(dir, "ids.csv")))
	manifest, err := os.ReadFile(filepath.Join(dir, "manifest.json"))
	require.NoError(t, err)
	// Windows PowerShell saves a file so.
	w.write(dir, map[string]string{"manifest.json": "\xff\xfe" + strings.Join(strings.Split(string(manifest), ""), "\x00") + "\x00"})
	require.NoError(t, try(next, dir))
	require.ElementsMatch(t, append(old.rows(exported)["shops"], `{"shop":"new","n":7}`), next.rows(next.catchUp())["shops"])

	fewer := w.job("fewer", func(in topology.Stream) map[string]topology.Stream { return map[string]topology.Stream{"in": in} })
	require.ErrorContains(t, try(fewer, dir), "drop_state")
	live, err := old.Snapshot(w.ctx(), statestore.LiveEpoch)
	require.NoError(t, err)
	defer live.Close()
	require.ErrorContains(t, try(w.job("live", counts), w.export(live, "jsonl")), "in flight")

	w.kafka.DeleteTopic(w.in)
	w.kafka.CreateTopic(w.in, 3)
	require.ErrorContains(t, try(w.job("elsewhere", counts), dir), "is not the one that job")
	w.in = w.kafka.Name("wider")
	w.kafka.CreateTopic(w.in, 4)
	_, err = statefiles.Import(w.ctx(), w.job("wider", counts).GroupRunner, dir, statefiles.ImportOptions{IgnoreOffsets: true})
	require.ErrorContains(t, err, "placed over 3 partitions")
}

func TestAReplayIsRefusedWithItsReason(t *testing.T) {
	w := newWorld(t)
	j := w.job("job", counts)
	w.send(20)
	j.catchUp()
	then := w.send(40)
	ends, err := w.kafka.Admin().ListEndOffsets(w.ctx(), w.in)
	require.NoError(t, err)
	_, err = j.RestoreToTime(w.ctx(), then)
	require.ErrorContains(t, err, "would never be sent")
	deleted, err := w.kafka.Admin().DeleteRecords(w.ctx(), ends.Offsets())
	require.NoError(t, errors.Join(err, deleted.Error()))
	_, err = j.SnapshotAt(w.ctx(), then.Add(-time.Second))
	require.ErrorContains(t, err, "retention has deleted")

	require.NoError(t, j.with(func(c *runner.Config) { c.SkipLostInput, c.StopAtEnd = true, true }).Run(w.ctx()))
	_, err = j.SnapshotAt(w.ctx(), opening.Add(-time.Hour))
	require.ErrorContains(t, err, "every retained epoch is later")

	forgetful := w.job("forgetful", func(in topology.Stream) map[string]topology.Stream {
		return map[string]topology.Stream{"recent": in.Aggregate("recent", topology.Aggregate{By: []string{"id"}, Values: []topology.Column{topology.As("n", "count()")}, TTL: time.Hour})}
	})
	_, err = forgetful.SnapshotAt(w.ctx(), then)
	require.ErrorContains(t, err, `node "recent" has a ttl`)
}

func TestATotalWithNoKeyIsImportedIntoItsOwnPartition(t *testing.T) {
	w := newWorld(t)
	j := w.job("job", func(in topology.Stream) map[string]topology.Stream {
		return map[string]topology.Stream{"all": in.Aggregate("all", topology.Aggregate{Values: []topology.Column{topology.As("n", "count()")}})}
	})
	w.send(5)
	dir := w.write(t.TempDir(), map[string]string{"all.csv": "n,__partition\n100,2\n"})
	_, err := statefiles.Import(w.ctx(), j.GroupRunner, dir, statefiles.ImportOptions{IgnoreOffsets: true})
	require.NoError(t, err)
	require.Equal(t, []string{`{"n":105}`}, j.rows(j.catchUp())["all"])
}

func TestAnImportCannotChangeWhereKeysLive(t *testing.T) {
	w := newWorld(t)
	promised := w.job("promised", counts)
	w.placedBy = nil
	w.send(50)
	dir := w.export(w.job("shuffled", counts).catchUp(), "csv")
	_, err := statefiles.Import(w.ctx(), promised.GroupRunner, dir, statefiles.ImportOptions{IgnoreOffsets: true})
	require.ErrorContains(t, err, "its keys would change partition")
}
