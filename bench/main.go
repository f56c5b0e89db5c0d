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

type options struct {
	only          *regexp.Regexp
	records, runs int
	brokers       []string
	profileDir    string
	jsonFile      string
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
	if len(chosen)+len(chosenProbes) == 0 {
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
	for _, p := range chosenProbes {
		fmt.Fprintln(progress, "measuring", p.name)
		if err := rig.Profiled(o.profileFile(p.name), func() error { return p.measure(ctx, o, r) }); err != nil {
			return fmt.Errorf("%s: %w", p.name, err)
		}
	}
	return errors.Join(r.print(out), r.save(o.jsonFile), r.misses())
}

func parseOptions(args []string) (o options, err error) {
	flags := flag.NewFlagSet("bench", flag.ExitOnError)
	only := flags.String("only", "", "measure only names that match this `regexp`, with their baselines: "+strings.Join(names(), ", "))
	brokers := flags.String("brokers", "", "comma-separated loopback `HOST:PORT` of brokers that you started (default: an embedded broker)")
	flags.IntVar(&o.records, "records", 10_000_000, "input records per run")
	flags.IntVar(&o.runs, "runs", 3, "runs per scenario, loads and handovers")
	flags.StringVar(&o.profileDir, "cpuprofile", "", "write each run's CPU and allocation profiles into this `directory`")
	flags.StringVar(&o.jsonFile, "json", "", "also write the results to this `file`")
	if err := flags.Parse(args); err != nil {
		return o, err
	}
	if flags.NArg() > 0 {
		return o, fmt.Errorf("unexpected argument %q: choose scenarios with -only", flags.Arg(0))
	}
	if o.records < 1 || o.runs < 1 {
		return o, errors.New("-records and -runs must be at least 1")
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
