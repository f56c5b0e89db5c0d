// Package cli is Varve's command line. A program that defines its job in Go
// gets the same commands as the stock binary:
//
//	func main() { cli.MainFor(define()) }
package cli

import (
	"bufio"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/signal"
	"path/filepath"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/varve-stream/varve/topology"
)

const (
	exitFailed    = 1
	exitWrongCall = 2
)

// Main runs the stock binary, whose commands take a pipeline file, and exits.
func Main() { os.Exit((&app{}).execute()) }

// MainFor runs the same commands on the builder's job, without the PIPELINE
// argument and without demo, init and schema, and exits.
func MainFor(builder *topology.Builder) {
	build := func(options ...topology.BuildOption) (*topology.Topology, error) {
		if builder == nil {
			return nil, errors.New("cli.MainFor needs a builder: make one with topology.NewBuilder")
		}
		return builder.Build(options...)
	}
	os.Exit((&app{ownJob: build}).execute())
}

// app is what the commands share.
type app struct {
	// ownJob is nil in the stock binary.
	ownJob   func(...topology.BuildOption) (*topology.Topology, error)
	registry registryFlags
	naming   nameFlags
	asJSON   bool
	// out takes results. It remembers a failed write, so only Flush is checked.
	out *bufio.Writer
	logs
	// cleanups run when the command has ended.
	cleanups []func() error
	// parsed is true once the command line is accepted. Any error before that is a wrong call.
	parsed bool
}

// wrongCall marks an error in the command line or the pipeline.
type wrongCall struct{ error }

func wrongCallf(format string, args ...any) error { return wrongCall{fmt.Errorf(format, args...)} }

func (a *app) execute() (exitCode int) {
	a.out = bufio.NewWriterSize(os.Stdout, 64<<10)
	ctx := untilSignal()
	command, err := a.rootCommand().ExecuteContextC(ctx)
	for _, cleanup := range a.cleanups {
		err = cmp.Or(err, cleanup())
	}
	if flushErr := a.out.Flush(); err == nil {
		err = flushErr
	}
	var file *fs.PathError
	switch {
	case err == nil:
		return 0
	case !a.parsed:
		fmt.Fprintf(os.Stderr, "%s: %v\nSee `%s --help`.\n", command.Root().Name(), err, command.CommandPath())
		return exitWrongCall
	case errors.Is(err, syscall.EPIPE) && errors.As(err, &file) && file.Path == os.Stdout.Name():
		return exitFailed // whoever read the results has had enough
	}
	a.logFailure(command.Root().Name(), err)
	if errors.As(err, new(wrongCall)) {
		return exitWrongCall
	}
	return exitFailed
}

// interrupted is context.Canceled in a user's words.
type interrupted struct{}

func (interrupted) Error() string { return "interrupted" }
func (interrupted) Unwrap() error { return context.Canceled }

// untilSignal returns a context that the first SIGINT or SIGTERM ends. The second ends the process.
func untilSignal() context.Context {
	// A closed pipe must come as an error, so that temporary files and processes are still cleaned up.
	signal.Ignore(syscall.SIGPIPE)
	signals := make(chan os.Signal, 2)
	signal.Notify(signals, os.Interrupt, syscall.SIGTERM)
	ctx, cancel := context.WithCancelCause(context.Background())
	go func() {
		<-signals
		cancel(interrupted{})
		<-signals
		os.Exit(exitFailed)
	}()
	return ctx
}

func (a *app) rootCommand() *cobra.Command {
	cobra.EnableCommandSorting = false
	root := &cobra.Command{
		Use:           filepath.Base(os.Args[0]),
		Short:         "Stateful Kafka processing, exactly once",
		SilenceErrors: true,
		SilenceUsage:  true,
		PersistentPreRunE: func(command *cobra.Command, _ []string) error {
			if err := applyEnvironment(command.Flags()); err != nil {
				return err
			}
			err := a.openLogs(command)
			a.parsed = err == nil
			return err
		},
	}
	a.bindLogFlags(root.PersistentFlags())
	root.SetUsageFunc(a.printUsage)
	var stockOnly []*cobra.Command
	if a.ownJob == nil {
		stockOnly = append(stockOnly, a.demoCommand(), a.initCommand(), a.schemaCommand())
	}
	addGroup(root, "Write and try a job", append(stockOnly, a.checkCommand(), a.tryCommand(), a.benchCommand())...)
	addGroup(root, "Run it", a.brokerCommand(), a.loadCommand(), a.runCommand())
	addGroup(root, "Look at it", a.statusCommand(), a.tailCommand(), a.stateCommand(), a.sqlCommand())
	addGroup(root, "Keep epochs", a.cutCommand(), a.epochsCommand(), a.pinCommand(), a.unpinCommand(), a.leasesCommand(), a.verifyCommand())
	addGroup(root, "Repair or change it", a.restoreCommand(), a.retryCommand(), a.forkCommand(), a.cutOverCommand(), a.rescaleCommand(), a.resetCommand())
	const other = "Other"
	addGroup(root, other, a.versionCommand())
	root.SetHelpCommandGroupID(other)
	root.SetCompletionCommandGroupID(other)
	return root
}
