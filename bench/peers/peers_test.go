package main

import (
	"encoding/xml"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/varve-stream/varve/bench/internal/rig"
	"github.com/varve-stream/varve/internal/testrig/kafkatest"
)

func TestMain(m *testing.M) {
	if _, isChild := os.LookupEnv(roleVariable); isChild {
		main()
		return
	}
	m.Run()
}

func TestVarveGivesEveryWorkloadsRows(t *testing.T) {
	if runtime.GOOS != "linux" {
		t.Skip("the harness reads /proc")
	}
	measure := func(only, scale string, workloads int) results {
		dir := t.TempDir()
		var tables, progress strings.Builder
		args := []string{"-brokers", kafkatest.New(t).Brokers()[0], "-engines", "bare,varve", "-only", only, "-scale", scale, "-runs", "1", "-first-state", "-out", dir}
		require.NoError(t, run(t.Context(), args, &tables, &progress), progress.String())
		saved, err := readResults(dir)
		require.NoError(t, err)
		require.Len(t, saved.Workloads, workloads)
		for _, w := range saved.Workloads {
			require.Positive(t, w.Rows, w.Name)
			require.Contains(t, tables.String(), "| "+w.Name+" |")
		}
		require.NoError(t, xml.Unmarshal([]byte(saved.chart()), new(struct{})))
		return saved
	}
	require.Len(t, measure(`^(totals-10k|q\d+|tpch-.*|recovery)$`, "0.01", 14).Recovery, 1)
	saved := measure(`^q\d+-sql$|^totals-10k-(unkeyed|200ms|defaults)$|^(fk-join|regroup|q18-lean|scaling|latency)$`, "0.002", 26)
	require.Positive(t, saved.Scaling[0].OneAlone.median())
	require.Positive(t, saved.Latency[0].P99Millis.median())
	require.Equal(t, capped, saved.find("q18-lean").cheapest(varve).State)
}

func TestResumingMeasuresOnlyWhatIsMissing(t *testing.T) {
	if runtime.GOOS != "linux" {
		t.Skip("the harness reads /proc")
	}
	dir, broker := t.TempDir(), kafkatest.New(t).Brokers()[0]
	profiles := filepath.Join(dir, "not", "there")
	resume := func(only, scale string) (string, error) {
		var progress strings.Builder
		err := run(t.Context(), []string{"-brokers", broker, "-engines", "varve", "-only", only, "-scale", scale, "-runs", "1", "-out", dir, "-resume", "-cpuprofile", profiles}, io.Discard, &progress)
		return progress.String(), err
	}
	_, err := resume("^q0$", "0.001")
	require.NoError(t, err)
	progress, err := resume("^q[01]$", "0.001")
	require.NoError(t, err)
	require.NotContains(t, progress, "q0,")
	saved, err := readResults(dir)
	require.NoError(t, err)
	require.True(t, saved.has("q0") && saved.has("q1"))
	require.Equal(t, map[string]string{"q0": rig.Machine(), "q1": rig.Machine()}, saved.Machines)
	require.DirExists(t, profiles)
	_, err = resume("^q2$", "0.002")
	require.ErrorContains(t, err, "another scale")
}

func TestWrongOutputDoesNotCount(t *testing.T) {
	cluster := kafkatest.New(t)
	h := &harness{options: options{brokers: cluster.Brokers()[0]}, client: cluster.Client()}
	want := expect(totals, slices.Values([]event{{id: 1, price: 5}, {id: 1, price: 7}}))
	right, stale := `{"total":12.0, "highest":7,"bids":2,"auction":1}`, `{"auction":1,"bids":1,"total":5,"highest":5}`
	for i, test := range []struct {
		keysAndValues []string
		counts        bool
	}{
		{[]string{"1", stale, "1", right}, true},
		{[]string{"1", `{"auction":1,"bids":2,"total":1.2E+1,"highest":7}`}, true},
		{[]string{"1", `{"auction":1,"bids":2,"total":120,"highest":7}`}, false},
		{[]string{"1", right, "1", stale}, false},
		{[]string{"1", right, "again", right}, false},
		{[]string{"1", `{"total":7,"highest":12,"bids":2,"auction":1}`}, false},
		{nil, false},
	} {
		job := cluster.Name(fmt.Sprint(i))
		cluster.CreateTopic(job+"-out", 1)
		for pair := range slices.Chunk(test.keysAndValues, 2) {
			cluster.Produce(&kgo.Record{Topic: job + "-out", Key: []byte(pair[0]), Value: []byte(pair[1])})
		}
		if _, err := h.check(t.Context(), job, want); test.counts {
			require.NoError(t, err)
		} else {
			require.ErrorContains(t, err, "the output is wrong", test.keysAndValues)
		}
	}
}
