package main

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"os"
	"sync"
	"time"

	"github.com/varve-stream/varve/internal/base/goruntime"
	"github.com/varve-stream/varve/runner"
	"github.com/varve-stream/varve/server"
	"github.com/varve-stream/varve/statefiles"
)

// runBacklog prints its URL once it has loaded its state, and then its records a second until the input's end. It goes on answering until ctx ends.
func runBacklog(ctx context.Context, t task) error {
	member, err := newMember(t, runner.Config{}, nil)
	if err != nil {
		return err
	}
	url, run := "none", member.Run
	if t.Serves {
		goruntime.SpareThreads() // as `run --http` does
		s, err := server.Listen(server.Config{Address: "0"})
		if err != nil {
			return err
		}
		url, run = s.URL(), func(ctx context.Context) error { return s.Run(ctx, member) }
	}
	running, stop := context.WithCancel(ctx)
	defer stop()
	result := make(chan error, 1)
	go func() { result <- run(running); stop() }()
	committed := func() (records int) {
		for _, p := range member.Status(ctx).Partitions {
			records += int(p.Offsets[t.Input.Topic])
		}
		return records
	}
	err = await(running, func() bool { s := member.Status(ctx); return s.Ready && len(s.Partitions) == partitions })
	fmt.Println(url)
	started, before := time.Now(), committed()
	err = errors.Join(err, await(running, func() bool { return committed() == t.Input.Records }))
	fmt.Println(float64(t.Input.Records-before) / time.Since(started).Seconds())
	return errors.Join(<-result, err)
}

// runExport exports an epoch, and checks that it has every key.
func runExport(ctx context.Context, t task) error {
	member, err := newMember(t, runner.Config{}, nil)
	if err != nil {
		return err
	}
	snapshot, err := member.Snapshot(ctx, t.Epoch)
	if err != nil {
		return err
	}
	defer snapshot.Close()
	dir, err := os.MkdirTemp("", "varve-bench-")
	if err != nil {
		return err
	}
	tables, err := statefiles.Export(ctx, snapshot, dir, "parquet")
	if err == nil && tables[0].Rows != int64(t.Input.Records) {
		err = fmt.Errorf("exported %d keys, want %d", tables[0].Rows, t.Input.Records)
	}
	return errors.Join(err, os.RemoveAll(dir))
}

// measureBacklog runs a member over its backlog, and looks keys up meanwhile if it serves. Feed is called once the member is ready.
func (t task) measureBacklog(ctx context.Context, feed func() error) (perSecond float64, latencies []time.Duration, err error) {
	ctx, kill := context.WithCancel(ctx)
	defer kill()
	child, lifeline, err := t.command(ctx)
	if err != nil {
		return 0, nil, err
	}
	pipe, err := child.StdoutPipe()
	if err == nil {
		err = child.Start()
	}
	if err != nil {
		return 0, nil, err
	}
	var (
		url       string
		lookupErr error
		looking   sync.WaitGroup
	)
	out := bufio.NewReader(pipe)
	busy, done := context.WithCancel(ctx)
	if _, err = fmt.Fscanln(out, &url); err == nil && t.Serves {
		looking.Go(func() { latencies, lookupErr = lookUp(busy, url, t.Input.Keys) })
	}
	if err == nil {
		err = feed()
	}
	if err == nil {
		_, err = fmt.Fscanln(out, &perSecond)
	}
	done()
	looking.Wait()
	return perSecond, latencies, errors.Join(err, lookupErr, lifeline.Close(), child.Wait())
}
