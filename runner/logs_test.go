package runner_test

import (
	"bytes"
	"log"
	"log/slog"
	"testing"

	"github.com/stretchr/testify/require"
	"go.uber.org/zap"

	"github.com/varve-stream/varve/internal/testrig/kafkatest"
	"github.com/varve-stream/varve/runner"
	"github.com/varve-stream/varve/statestore"
	"github.com/varve-stream/varve/topology"
)

// It is not parallel, since it changes the default logger.
func TestWarningsAreLoggedWithNothingConfigured(t *testing.T) {
	var logged bytes.Buffer
	was, wasWriting := slog.Default(), log.Writer()
	slog.SetDefault(slog.New(slog.NewTextHandler(&logged, nil)))
	defer func() { slog.SetDefault(was); log.SetOutput(wasWriting) }()

	kafka := kafkatest.New(t)
	kafka.CreateTopic(kafka.Name("in"), 1)
	kafka.ProduceTo(kafka.Name("in"), 0, `{"id":"xyzzy"}`)
	b := topology.NewBuilder(kafka.Name("job"))
	b.OnError(topology.DeadLetter)
	b.Source("in", topology.Source{Topics: []string{kafka.Name("in")}, Columns: "id: int64"}).Sink("out", topology.Sink{Topic: kafka.Name("out")})
	job, err := b.Build()
	require.NoError(t, err)
	config := runner.Config{Brokers: kafka.Brokers(), Store: statestore.None(), StopAtEnd: true}
	group, err := runner.NewGroupRunner(job, config)
	require.NoError(t, err)
	require.NoError(t, group.Run(t.Context()))
	require.Contains(t, logged.String(), `level=WARN msg="bad records set aside" partition=0 count=1 first="node \"in\" cannot use`)
	require.NotRegexp(t, "INFO|xyzzy", logged.String())

	config.Slog, config.Logger = slog.Default(), zap.NewNop()
	_, err = runner.NewGroupRunner(job, config)
	require.ErrorContains(t, err, "not both")
}
