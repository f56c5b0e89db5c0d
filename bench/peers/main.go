// Command peers runs Varve, a bare consume loop, Kafka Streams and Flink one after another, on one
// Apache Kafka broker and the same input. Run it with "make bench-peers", on Linux.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"io"
	"os"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/varve-stream/varve/bench/internal/rig"
)

type options struct {
	only, skip         *regexp.Regexp
	engines            []string
	firstState, update bool
	resume, publish    bool
	brokers            string
	scale              float64
	runs               int
	out, profiles      string
}

func main() {
	rig.Main("peers", func(ctx context.Context) error {
		if role, isChild := os.LookupEnv(roleVariable); isChild {
			return serve(ctx, role, os.Args[1:])
		}
		return run(ctx, os.Args[1:], os.Stdout, os.Stderr)
	})
}

func run(ctx context.Context, args []string, out, progress io.Writer) error {
	o, err := parseOptions(args)
	if err != nil {
		return err
	}
	if o.publish {
		return publish(o.out, ".")
	}
	if o.profiles != "" {
		if err := os.MkdirAll(o.profiles, 0o755); err != nil {
			return fmt.Errorf("-cpuprofile: %w", err)
		}
	}
	h, err := newHarness(ctx, o, progress)
	if err != nil {
		return err
	}
	defer h.close()
	if o.update || o.resume {
		if err := h.results.resume(o.out); err != nil {
			return err
		}
	}
	// A row that fails does not count, and costs only itself.
	var failures []error
	for _, m := range measurements() {
		if !o.only.MatchString(m.name) || o.skip.MatchString(m.name) || o.resume && h.results.has(m.name) || ctx.Err() != nil {
			continue
		}
		started := time.Now()
		err := m.take(ctx, h)
		if err == nil {
			h.results.Machines[m.name] = rig.Machine()
		}
		if err := errors.Join(err, h.deleteTopics(ctx, h.prefix+passing), h.results.save(o.out)); err != nil {
			fmt.Fprintln(progress, m.name, "failed:", err)
			failures = append(failures, fmt.Errorf("%s: %w", m.name, err))
		}
		fmt.Fprintln(progress, m.name, "took", time.Since(started).Round(time.Second))
	}
	_, err = io.WriteString(out, h.results.tables()+h.results.targets())
	return errors.Join(append(failures, err, h.deleteTopics(ctx, h.prefix), ctx.Err())...)
}

const scaling, latency, recovery = "scaling", "latency", "recovery"

// A measurement changes the results only if all of it succeeds, so a saved row is whole.
type measurement struct {
	name string
	take func(context.Context, *harness) error
}

// measurements are in order of need, so that a run that is cut short has the figures with targets.
func measurements() []measurement {
	rows := func(workloads []workload) (all []measurement) {
		for _, w := range workloads {
			all = append(all, measurement{w.name, w.measure})
		}
		return all
	}
	return slices.Concat(rows(firstRows), rows(settingRows), []measurement{{scaling, measureScaling}, {latency, measureLatency}},
		rows(laterRows), []measurement{{recovery, measureRecovery}}, rows(leanRows))
}

func parseOptions(args []string) (o options, err error) {
	flags := flag.NewFlagSet("peers", flag.ExitOnError)
	only := flags.String("only", "", "measure only names that match this `regexp`: totals-10k, totals-1m-skewed, q5, scaling, latency, recovery and so on")
	skip := flags.String("skip", "^$", "leave out names that match this `regexp`")
	quick := flags.Bool("quick", false, "measure three workloads, with -first-state")
	engines := flags.String("engines", strings.Join(engineNames, ","), "the engines to run")
	flags.BoolVar(&o.firstState, "first-state", false, "try only each engine's likely best kind of state, except in recovery")
	flags.BoolVar(&o.update, "update", false, "keep the rows in -out that are not measured again")
	flags.BoolVar(&o.resume, "resume", false, "keep the rows in -out, and measure only those that it lacks")
	flags.BoolVar(&o.publish, "publish", false, "measure nothing, and write the results in -out into README.md and docs")
	flags.StringVar(&o.brokers, "brokers", "", "the loopback `HOST:PORT` of a broker that you started")
	flags.Float64Var(&o.scale, "scale", 1, "multiplies the number of records")
	flags.IntVar(&o.runs, "runs", 3, "runs for each figure; a JVM gets more until it has settled, and fewer if they are long")
	flags.StringVar(&o.out, "out", "", "write peers.json, peers.md and peers.svg into this `directory`")
	flags.StringVar(&o.profiles, "cpuprofile", "", "write Varve's profiles into this `directory`")
	if err := flags.Parse(args); err != nil {
		return o, err
	}
	if *quick {
		*only, o.firstState = "^(totals-10k|q2|q5)$", true
	}
	o.engines = strings.Split(*engines, ",")
	if o.only, err = regexp.Compile(*only); err != nil {
		return o, fmt.Errorf("-only: %w", err)
	}
	if o.skip, err = regexp.Compile(*skip); err != nil {
		return o, fmt.Errorf("-skip: %w", err)
	}
	switch {
	case flags.NArg() > 0:
		return o, fmt.Errorf("unexpected argument %q: choose with -only", flags.Arg(0))
	case o.out == "" && (o.update || o.resume || o.publish):
		return o, errors.New("-update, -resume and -publish need -out")
	case o.scale < 0.001 || o.runs < 1:
		return o, errors.New("-scale must be at least 0.001, and -runs at least 1")
	case !slices.ContainsFunc(measurements(), func(m measurement) bool { return o.only.MatchString(m.name) }):
		return o, fmt.Errorf("-only %q matches nothing: see -help", *only)
	case slices.ContainsFunc(o.engines, func(name string) bool { return !slices.Contains(engineNames, name) }):
		return o, fmt.Errorf("-engines takes some of %s", strings.Join(engineNames, ","))
	case o.brokers != "":
		return o, rig.CheckLoopback(o.brokers)
	}
	return o, nil
}
