// Command bench measures Varve beside a bare consume loop, verifies the totals,
// and exits 1 if a target is missed. Run it with "make bench".
//
// To add a measurement, add a line to the tables in scenarios.go.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/varve-stream/varve/bench/internal/rig"
)

const fullSize = 10_000_000

type options struct {
	only          *regexp.Regexp
	records, runs int
	brokers       []string
	profileDir    string
	jsonFile      string
	publish       bool
}

// profileFile is empty when no profiles are wanted.
func (o options) profileFile(name string) string {
	if o.profileDir == "" {
		return ""
	}
	return filepath.Join(o.profileDir, name+".pprof")
}

func main() {
	rig.Main("bench", func(ctx context.Context) error {
		if encoded, isChild := os.LookupEnv(taskVariable); isChild {
			return runChild(ctx, encoded)
		}
		return run(ctx, os.Args[1:], os.Stdout, os.Stderr)
	})
}

func run(ctx context.Context, args []string, out, progress io.Writer) error {
	o, err := parseOptions(args)
	if err != nil {
		return err
	}
	chosen := choose(o.only)
	chosenProbes := slices.DeleteFunc(slices.Clone(probes), func(p probe) bool { return !o.only.MatchString(p.name) })
	if len(chosen)+len(chosenProbes) == 0 && !o.publish {
		return fmt.Errorf("-only %q matches none of %s", o.only, strings.Join(names(), ", "))
	}
	if o.profileDir != "" {
		if err := os.MkdirAll(o.profileDir, 0o755); err != nil {
			return fmt.Errorf("-cpuprofile: %w", err)
		}
	}
	r := newReport(o)
	if len(chosen) > 0 {
		samples, err := measureScenarios(ctx, o, chosen, progress)
		if err != nil {
			return err
		}
		r.addScenarios(chosen, samples)
	}
	var latest []measured
	for _, s := range r.Scenarios {
		latest = append(latest, s.measured(r.Machine))
	}
	// A probe that fails costs only itself.
	var failures []error
	for _, p := range chosenProbes {
		if ctx.Err() != nil {
			break
		}
		fmt.Fprintln(progress, "measuring", p.name)
		own := newReport(o)
		if err := rig.Profiled(o.profileFile(p.name), func() error { return p.measure(ctx, o, own) }); err != nil {
			failures = append(failures, fmt.Errorf("%s: %w", p.name, err))
			continue
		}
		r.Figures, r.Targets, latest = append(r.Figures, own.Figures...), append(r.Targets, own.Targets...), append(latest, own.measured(p.name))
	}
	if o.publish {
		failures = append(failures, publish(".", latest...))
	}
	if err := errors.Join(append(failures, r.print(out), r.save(o.jsonFile), ctx.Err())...); err != nil {
		return err
	}
	return r.misses()
}

func parseOptions(args []string) (o options, err error) {
	flags := flag.NewFlagSet("bench", flag.ExitOnError)
	only := flags.String("only", "", "measure only names that match this `regexp`, with their baselines: "+strings.Join(names(), ", "))
	brokers := flags.String("brokers", "", "comma-separated loopback `HOST:PORT` of brokers that you started (default: an embedded broker)")
	flags.IntVar(&o.records, "records", fullSize, "input records per run")
	flags.IntVar(&o.runs, "runs", 3, "runs per scenario, loads and handovers")
	flags.StringVar(&o.profileDir, "cpuprofile", "", "write each run's CPU and allocation profiles into this `directory`")
	flags.StringVar(&o.jsonFile, "json", "", "also write the results to this `file`")
	flags.BoolVar(&o.publish, "publish", false, "also write the figures into "+savedFile+" and "+pageFile)
	if err := flags.Parse(args); err != nil {
		return o, err
	}
	if flags.NArg() > 0 {
		return o, fmt.Errorf("unexpected argument %q: choose scenarios with -only", flags.Arg(0))
	}
	if o.records < 1 || o.runs < 1 {
		return o, errors.New("-records and -runs must be at least 1")
	}
	if o.publish && o.records != fullSize {
		return o, errors.New("only runs of full size are published: leave out -records or -publish")
	}
	if o.only, err = regexp.Compile(*only); err != nil {
		return o, fmt.Errorf("-only: %w", err)
	}
	if *brokers != "" {
		o.brokers = strings.Split(*brokers, ",")
	}
	for _, broker := range o.brokers {
		if err := rig.CheckLoopback(broker); err != nil {
			return o, err
		}
	}
	return o, nil
}
