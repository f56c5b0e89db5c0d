// Command chaos runs a job as real processes on three Apache Kafka brokers,
// injects seeded faults under steady load, and checks every committed record
// and every complete epoch against a direct computation from the input.
//
// A seed fixes the input, the order of faults and their settings. It cannot fix
// how processes and brokers interleave, so a failure keeps its logs.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"math/rand/v2"
	"os"
	"os/signal"
	"path/filepath"
	"slices"
	"strings"
	"syscall"

	"github.com/dustin/go-humanize"

	"github.com/varve-stream/varve/internal/testrig/apachekafka"
	"github.com/varve-stream/varve/internal/testrig/postgres"
	"github.com/varve-stream/varve/internal/testrig/seaweed"
)

const (
	brokerCount = 3
	fileStore   = "file"
	s3Store     = "s3"
)

type options struct {
	stores, workloads []string
	kinds             []kind
	faults            int
	seed              uint64
	keep, rescale     bool
	stateMemory       int64
}

func main() {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM, syscall.SIGHUP)
	err := start(ctx)
	stop()
	if err != nil {
		fmt.Fprintln(os.Stderr, "chaos:", err)
		os.Exit(1)
	}
}

func start(ctx context.Context) error {
	if role := os.Getenv(roleVariable); role != "" {
		return runChild(ctx, role)
	}
	o, err := parseOptions(os.Args[1:])
	if err != nil {
		return err
	}
	dir, err := os.MkdirTemp("", "varve-chaos-")
	if err != nil {
		return err
	}
	fmt.Printf("seed %d, logs in %s\n", o.seed, dir)
	if err := runAll(ctx, o, dir); err != nil {
		if ctx.Err() != nil {
			err = errors.New("interrupted")
		}
		return fmt.Errorf("%w\nThe seed was %d, and the logs are in %s", err, o.seed, dir)
	}
	if o.keep {
		return nil
	}
	return os.RemoveAll(dir)
}

func parseOptions(args []string) (o options, err error) {
	flags := flag.NewFlagSet("chaos", flag.ExitOnError)
	store := flags.String("store", "both", "the state store: file, s3 or both")
	workload := flags.String("workload", "totals,stages,bursts,firing,deploys,tables,sql",
		"the jobs to run, separated by commas: totals, stages for windows and a join, bursts for timers and a SQL table, firing for kills while many windows close, deploys for restores after wrong versions, tables for joins and aggregates of changes, and sql for those as queries")
	only := flags.String("only", "", "inject only these kinds of fault, separated by commas")
	flags.IntVar(&o.faults, "faults", 200, "the number of faults for each job and store")
	flags.Uint64Var(&o.seed, "seed", 0, "the seed of the input and the faults; 0 picks one")
	flags.BoolVar(&o.keep, "keep", false, "keep the logs and data of a run that passes")
	flags.BoolVar(&o.rescale, "rescale", false, "take the stages job's repartitions from 4 partitions to 7 to 2, between the faults")
	flags.Func("state-memory", "give each member this `SIZE` of memory for state, such as 64KiB, and fail if none outgrows it", func(text string) error {
		size, err := humanize.ParseBytes(text)
		o.stateMemory = int64(size)
		return err
	})
	if err := flags.Parse(args); err != nil {
		return o, err
	}
	o.stores = map[string][]string{fileStore: {fileStore}, s3Store: {s3Store}, "both": {fileStore, s3Store}}[*store]
	o.workloads = strings.Split(*workload, ",")
	switch {
	case slices.ContainsFunc(o.workloads, func(name string) bool { return workloads[name] == nil }):
		return o, fmt.Errorf("-workload is %q: list any of totals, stages, bursts, firing, deploys, tables and sql", *workload)
	case o.rescale && !slices.Equal(o.workloads, []string{"stages"}):
		return o, errors.New("-rescale needs a job with repartitions: add -workload stages")
	case flags.NArg() > 0:
		return o, fmt.Errorf("%q is not a flag: see -help", flags.Arg(0))
	case o.stores == nil:
		return o, fmt.Errorf("-store is %q: make it file, s3 or both", *store)
	case o.faults < 1:
		return o, fmt.Errorf("-faults is %d: make it at least 1", o.faults)
	case o.seed == 0:
		o.seed = 1 + rand.Uint64N(1e9)
	}
	if o.kinds = kinds; *only != "" {
		o.kinds, err = kindsNamed(strings.Split(*only, ","))
	}
	return o, err
}

func runAll(ctx context.Context, o options, dir string) error {
	cluster, err := apachekafka.Start(ctx, apachekafka.Config{Brokers: brokerCount, Dir: filepath.Join(dir, "kafka")})
	if err != nil {
		return err
	}
	defer cluster.Close()
	for _, workload := range o.workloads {
		for _, store := range o.stores {
			job := workload + "-" + store
			s := site{Workload: workload, Job: job, Brokers: cluster.Addrs(), Store: store, Dir: filepath.Join(dir, job), StateMemory: o.stateMemory}
			if workload == "firing" && s.StateMemory == 0 {
				s.StateMemory = firingMemory
			}
			if err := runOn(ctx, o, cluster, s); err != nil {
				return fmt.Errorf("%s on the %s store: %w", workload, store, err)
			}
		}
	}
	return nil
}

func runOn(ctx context.Context, o options, cluster *apachekafka.Cluster, s site) error {
	if err := os.MkdirAll(s.Dir, 0o750); err != nil {
		return err
	}
	if s.Store == s3Store {
		server, err := seaweed.Start(ctx, filepath.Join(s.Dir, "seaweed"))
		if err != nil {
			return err
		}
		defer server.Close()
		s.Endpoint, s.Bucket = server.Endpoint, server.Bucket
		// This process reads the store too, and its children inherit the credentials.
		for _, variable := range server.Env() {
			name, value, _ := strings.Cut(variable, "=")
			if err := os.Setenv(name, value); err != nil {
				return err
			}
		}
	}
	if _, needsDatabase := s.workload().(tabled); needsDatabase {
		server, err := postgres.Start(ctx)
		if err != nil {
			return err
		}
		defer server.Close()
		s.Database = server.URL
	}
	return runTrial(ctx, o, cluster, s)
}
