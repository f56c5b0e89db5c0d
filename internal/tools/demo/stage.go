package demo

import (
	"bytes"
	"cmp"
	"context"
	_ "embed" // for the pipeline file
	"encoding/json"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
	"go.uber.org/zap"

	"github.com/varve-stream/varve/barrier"
	"github.com/varve-stream/varve/columnar"
	"github.com/varve-stream/varve/internal/base/retry"
	"github.com/varve-stream/varve/internal/dataflow"
	"github.com/varve-stream/varve/internal/encoding/jsoncodec"
	"github.com/varve-stream/varve/internal/engine/plan"
	"github.com/varve-stream/varve/internal/kafka"
	"github.com/varve-stream/varve/internal/tools/demodata"
	"github.com/varve-stream/varve/internal/tools/devbroker"
	"github.com/varve-stream/varve/internal/tools/load"
	"github.com/varve-stream/varve/runner"
	"github.com/varve-stream/varve/statestore"
	"github.com/varve-stream/varve/topology"
)

//go:embed pipeline.yaml
var pipelineText []byte

const (
	inputTopic = "flights"
	sourceNode = "flights"
	totalsNode = "airlines"
	partitions = 4
	// patience bounds the whole demo, and is many times what it needs.
	patience = 2 * time.Minute
)

// stage is what the demo runs on: a broker, a folder, member processes and a handle on their job.
type stage struct {
	binary string
	// fail ends the demo from any goroutine.
	fail func(error)

	dir     string
	plan    *plan.Plan
	broker  *devbroker.Broker
	cluster *kafka.Cluster
	group   *runner.GroupRunner
	members []*member
}

func (s *stage) pipelinePath() string { return filepath.Join(s.dir, "pipeline.yaml") }
func (s *stage) statePath() string    { return filepath.Join(s.dir, "state") }
func (s *stage) brokers() []string    { return []string{s.broker.Addr()} }

func (s *stage) open(ctx context.Context) (err error) {
	if s.dir, err = os.MkdirTemp("", "varve-demo-"); err != nil {
		return fmt.Errorf("making the demo's folder: %w", err)
	}
	if err := os.WriteFile(s.pipelinePath(), pipelineText, 0o600); err != nil {
		return err
	}
	job, err := topology.ReadPipeline(s.pipelinePath())
	if err != nil {
		return err
	}
	s.plan = dataflow.PlanOf(job)
	if s.broker, err = devbroker.Start(devbroker.Config{}); err != nil {
		return err
	}
	if s.cluster, err = kafka.Connect(ctx, s.brokers(), job.Name(), nil, zap.NewNop()); err != nil {
		return err
	}
	store, err := statestore.NewFileColumnarStateStore(s.statePath(), statestore.Retention{})
	if err != nil {
		return err
	}
	s.group, err = runner.NewGroupRunner(job, runner.Config{Brokers: s.brokers(), Store: store, Logger: zap.NewNop()})
	return err
}

// close undoes as much as open did.
func (s *stage) close() {
	for _, m := range s.members {
		m.kill()
	}
	if s.cluster != nil {
		s.cluster.Close()
	}
	if s.broker != nil {
		s.broker.Close()
	}
	_ = os.RemoveAll(s.dir)
}

func (s *stage) send(ctx context.Context, flights []demodata.Flight) error {
	var lines bytes.Buffer
	encoder := json.NewEncoder(&lines)
	for _, flight := range flights {
		if err := encoder.Encode(flight); err != nil {
			return err
		}
	}
	path := filepath.Join(s.dir, "flights.jsonl")
	if err := os.WriteFile(path, lines.Bytes(), 0o600); err != nil {
		return err
	}
	source, err := s.plan.Source(sourceNode)
	if err != nil {
		return err
	}
	_, err = load.File(ctx, load.Request{Brokers: s.brokers(), Source: source, Topic: inputTopic, Partitions: partitions, Path: path})
	return err
}

// sum is the number of flights below the offsets, since the input topic has no gaps.
func sum(offsets barrier.Offsets) (flights int) {
	for _, offset := range offsets[inputTopic] {
		flights += int(offset)
	}
	return flights
}

func await(ctx context.Context, condition func() (bool, error)) error {
	for {
		if met, err := condition(); met || err != nil {
			return err
		}
		if err := retry.Sleep(ctx, 25*time.Millisecond); err != nil {
			return err
		}
	}
}

func (s *stage) awaitCommitted(ctx context.Context, flights int) error {
	return await(ctx, func() (bool, error) {
		committed, err := s.cluster.Committed(ctx)
		return sum(committed) >= flights, err
	})
}

// awaitStableOutput waits out any transaction that a killed member left open, since it hides the output after it.
func (s *stage) awaitStableOutput(ctx context.Context) error {
	topics, err := s.cluster.Topics(ctx, s.plan.Outputs...)
	if err != nil {
		return err
	}
	return await(ctx, func() (bool, error) {
		stable, stableErr := s.cluster.List(ctx, kafka.AllOf(topics), kafka.Stable)
		end, endErr := s.cluster.List(ctx, kafka.AllOf(topics), kafka.End)
		return maps.EqualFunc(stable, end, maps.Equal), cmp.Or(stableErr, endErr)
	})
}

func (s *stage) readState(ctx context.Context, epoch int64) (totals, error) {
	snapshot, err := s.group.Snapshot(ctx, epoch)
	if err != nil {
		return nil, err
	}
	defer snapshot.Close()
	found := totals{}
	return found, snapshot.Read(ctx, totalsNode, func(batch *columnar.Batch) error {
		encoder := jsoncodec.NewEncoder(batch.Schema)
		for row := range batch.Rows {
			if err := found.put(encoder.AppendRow(nil, batch.Columns, row)); err != nil {
				return err
			}
		}
		return nil
	})
}

// readOutput returns each airline's last committed update.
func (s *stage) readOutput(ctx context.Context) (totals, error) {
	if err := s.awaitStableOutput(ctx); err != nil {
		return nil, err
	}
	found := totals{}
	return found, kafka.ReadAll(ctx, s.brokers(), s.plan.Outputs, func(record *kgo.Record) error {
		if record.Value == nil {
			delete(found, string(record.Key))
			return nil
		}
		return found.put(record.Value)
	})
}
