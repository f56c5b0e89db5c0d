package main

import (
	"context"
	"embed"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"
	"go.uber.org/zap"

	"github.com/varve-stream/varve/bench/internal/rig"
	"github.com/varve-stream/varve/internal/base/goruntime"
	"github.com/varve-stream/varve/runner"
	_ "github.com/varve-stream/varve/sql" // for the pipelines in SQL
	"github.com/varve-stream/varve/statecache"
	"github.com/varve-stream/varve/statestore"
	"github.com/varve-stream/varve/topology"
)

const (
	// roleVariable makes this program an engine: Varve, or the bare loop.
	roleVariable    = "VARVE_PEERS_ROLE"
	profileVariable = "VARVE_PEERS_PROFILES"
)

//go:embed varve/*.yaml
var pipelines embed.FS

type order struct {
	brokers                          []string
	state, dir, verb, query, job, in string
	commitEvery                      time.Duration
}

// serve takes one order, as [process] describes, and then waits for the end of standard input.
// Unlike a JVM it is never warmed, and its figures include joining the group.
func serve(ctx context.Context, role string, args []string) error {
	if len(args) != 5 {
		return fmt.Errorf("%s is set, and only the harness should set it", roleVariable)
	}
	commitEvery, err := time.ParseDuration(args[4] + "ms")
	if err != nil {
		return err
	}
	o := order{brokers: args[:1], state: args[1], dir: args[2], commitEvery: commitEvery}
	if _, err := fmt.Scanln(&o.verb, &o.query, &o.job, &o.in); err != nil {
		return err
	}
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	go func() {
		_, _ = io.Copy(io.Discard, os.Stdin) // any end will do
		cancel()
	}()
	prepare, profile := prepareJob, ""
	if role == bare {
		prepare = prepareBare
	}
	work, err := prepare(ctx, o)
	if err != nil {
		return err
	}
	if dir := os.Getenv(profileVariable); dir != "" {
		profile = filepath.Join(dir, role+"-"+o.query+"-"+o.job+".pprof")
	}
	err = rig.Profiled(profile, func() error {
		fmt.Println("launching\nstarted")
		if err := work(ctx); err != nil {
			return err
		}
		fmt.Println("done")
		return nil
	})
	if err == nil {
		fmt.Println("closed")
		<-ctx.Done()
	}
	return err
}

func prepareBare(ctx context.Context, o order) (func(context.Context) error, error) {
	admin, err := kadm.NewOptClient(kgo.SeedBrokers(o.brokers...))
	if err != nil {
		return nil, err
	}
	defer admin.Close()
	ends, err := admin.ListEndOffsets(ctx, o.in+"-bid")
	bids := 0
	ends.Each(func(end kadm.ListedOffset) { bids += int(end.Offset) })
	return func(ctx context.Context) error { return rig.ConsumeBare(ctx, o.brokers, o.in+"-bid", bids) }, errors.Join(err, ends.Error())
}

func prepareJob(_ context.Context, o order) (func(context.Context) error, error) {
	text, err := pipelines.ReadFile("varve/" + o.query + ".yaml")
	if err != nil {
		return nil, err
	}
	path := filepath.Join(o.dir, "pipeline.yaml")
	if err := os.WriteFile(path, []byte(strings.NewReplacer("JOB", o.job, "INPUT", o.in).Replace(string(text))), 0o600); err != nil {
		return nil, err
	}
	graph, err := topology.ReadPipeline(path)
	if err != nil {
		return nil, err
	}
	config := runner.Config{Brokers: o.brokers, CommitInterval: o.commitEvery, Drain: o.verb == "run"}
	if o.commitEvery > 0 {
		config.SessionTimeout = sessionTimeout
	}
	if config.Store, err = statestore.NewFileColumnarStateStore(filepath.Join(o.dir, "durable", o.job), statestore.Retention{}); err != nil {
		return nil, err
	}
	if config.Logger, err = zap.NewDevelopment(zap.IncreaseLevel(zap.WarnLevel), zap.AddStacktrace(zap.FatalLevel)); err != nil {
		return nil, err
	}
	if o.state == capped {
		const budget = 64 << 20
		// The process is killed in the end, and the harness removes the folder.
		if config.StateCache, err = statecache.Open(filepath.Join(o.dir, "local"), budget); err != nil {
			return nil, err
		}
		goruntime.CollectSooner() // as --state-memory does
	}
	member, err := runner.NewGroupRunner(graph, config)
	return member.Run, err
}
