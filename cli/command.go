package cli

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/varve-stream/varve/internal/dataflow"
	"github.com/varve-stream/varve/internal/encoding/codec"
	"github.com/varve-stream/varve/runner"
	"github.com/varve-stream/varve/topology"
)

// isTrial annotates a command that must register no schema for real.
const isTrial = "trial"

// sortsFiles annotates one for which no row of a file is late, unless its source states a lateness.
const sortsFiles = "sorts"

// jobAction does a command's work. Its arguments are those after PIPELINE.
type jobAction func(ctx context.Context, job *topology.Topology, args []string) error

// jobCommand makes a command on a job. The usage is its name and the arguments after PIPELINE.
func (a *app) jobCommand(usage, short string, act jobAction) *cobra.Command {
	words := strings.Fields(usage)
	if a.ownJob == nil {
		words = slices.Insert(words, 1, "PIPELINE")
	}
	command := &cobra.Command{
		Use: strings.Join(words, " "), Short: short, Args: exactly(words[1:]...),
		RunE: func(command *cobra.Command, args []string) error {
			job, args, err := a.job(command, args)
			if err != nil {
				return wrongCall{err}
			}
			return act(command.Context(), job, args)
		},
	}
	a.registry.bind(command.Flags())
	a.naming.bind(command.Flags())
	return command
}

// groupAction is a jobAction that needs a runner.
type groupAction func(ctx context.Context, job *topology.Topology, group *runner.GroupRunner, args []string) error

// groupCommand is jobCommand with a runner, made from those of the flags that the caller binds.
func (a *app) groupCommand(usage, short string, act groupAction) (*cobra.Command, *jobFlags) {
	flags := new(jobFlags)
	return a.jobCommand(usage, short, func(ctx context.Context, job *topology.Topology, args []string) error {
		group, err := flags.newRunner(job, a)
		if err != nil {
			return err
		}
		return act(ctx, job, group, args)
	}), flags
}

func (a *app) job(command *cobra.Command, args []string) (job *topology.Topology, rest []string, err error) {
	registry, err := a.registry.open()
	if err != nil {
		return nil, nil, err
	}
	if command.Annotations[isTrial] != "" {
		registry = &codec.Scratch{Real: registry}
	}
	options := []topology.BuildOption{dataflow.UseRegistry(command.Context(), registry), a.naming.option()}
	if command.Annotations[sortsFiles] != "" {
		options = append(options, dataflow.AsTrial())
	}
	if a.ownJob != nil {
		job, err = a.ownJob(options...)
		return job, args, err
	}
	job, err = topology.ReadPipeline(args[0], options...)
	return job, args[1:], err
}

func exactly(names ...string) cobra.PositionalArgs {
	return func(command *cobra.Command, args []string) error {
		names, takesMore := names, len(names) > 0 && strings.HasSuffix(names[len(names)-1], "...]")
		if takesMore {
			names = names[:len(names)-1]
		}
		switch {
		case len(args) < len(names):
			return fmt.Errorf("%s needs %s", command.Name(), strings.Join(names[len(args):], " and "))
		case len(args) > len(names) && !takesMore:
			return fmt.Errorf("unexpected argument %q", args[len(names)])
		}
		return nil
	}
}
