package cli

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"

	"github.com/spf13/cobra"

	"github.com/varve-stream/varve/internal/files/datafile"
	"github.com/varve-stream/varve/internal/tools/starter"
)

func (a *app) initCommand() *cobra.Command {
	var (
		flags         jobFlags
		topic, output string
	)
	command := &cobra.Command{
		Use: "init [FILE]", Short: "Sample a file or a topic, and write a starter pipeline", Args: cobra.MaximumNArgs(1),
		RunE: func(command *cobra.Command, args []string) error {
			found, err := a.sample(command.Context(), &flags, topic, args)
			if err != nil {
				return err
			}
			if len(found.Columns) == 0 {
				return errors.New("the sample has no columns: give one with a header, or with fields")
			}
			fmt.Fprint(os.Stderr, starter.Advice(found))
			if output == "" {
				_, err = a.out.WriteString(starter.Pipeline(found))
				return err
			}
			if err = writeNew(output, starter.Pipeline(found)); err == nil {
				fmt.Fprintf(os.Stderr, "Wrote %s, with %d columns from a sample of %d. Next: %s check %[1]s\n", output, len(found.Columns), found.Rows, command.Root().Name())
			}
			return err
		},
	}
	flags.bindBrokers(command.Flags())
	a.registry.bind(command.Flags())
	command.Flags().StringVar(&topic, "topic", "", "the `TOPIC` to sample, or with FILE the one to name in the pipeline")
	command.Flags().StringVarP(&output, "output", "o", "", "write to this new `FILE`, in place of standard output")
	return command
}

func (a *app) sample(ctx context.Context, flags *jobFlags, topic string, args []string) (found starter.Found, err error) {
	if len(args) == 1 {
		found.Topic = topic
		if topic == "" {
			found.Topic = starter.NameFor(args[0])
		}
		found.Sample, err = datafile.Infer(ctx, args[0])
		return found, err
	}
	if topic == "" {
		return found, wrongCallf("init needs a FILE, or --topic")
	}
	registry, err := a.registry.open()
	if err != nil {
		return found, wrongCall{err}
	}
	cluster, err := a.connect(ctx, flags)
	if err != nil {
		return found, err
	}
	defer cluster.Close()
	if found, err = starter.SampleTopic(ctx, cluster, registry, topic); err != nil {
		return found, fmt.Errorf("topic %q: %w", topic, err)
	}
	return found, nil
}

func writeNew(path, text string) error {
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o666)
	if errors.Is(err, fs.ErrExist) {
		return wrongCallf("%s exists: choose another name, or remove it", path)
	} else if err != nil {
		return err
	}
	_, err = file.WriteString(text)
	return errors.Join(err, file.Close())
}
