package cli

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"os"
	"strings"

	"github.com/spf13/cobra"
	"golang.org/x/term"

	"github.com/varve-stream/varve/topology"
)

func (a *app) resetCommand() *cobra.Command {
	var (
		flags jobFlags
		yes   bool
	)
	command := a.jobCommand("reset", "Forget a stopped job's offsets, state and epochs",
		func(ctx context.Context, job *topology.Topology, _ []string) error {
			group, err := flags.newRunner(job, a)
			if err != nil {
				return err
			}
			pinned, err := pinnedText(ctx, group)
			if err != nil {
				return err
			}
			if !yes {
				if err := confirmReset(ctx, job.Name(), strings.Join(flags.config.Brokers, ","), flags.state+pinned); err != nil {
					return err
				}
			}
			defer a.showProgress(ctx, "resetting", nil)()
			if err := group.Reset(ctx); err != nil {
				return err
			}
			if pinned != "" {
				fmt.Fprintf(a.out, "Deleted every epoch%s.\n", pinned)
			}
			fmt.Fprintf(a.out, "Job %s is reset. Its next run starts afresh; its earlier output stays.\n", job.Name())
			return nil
		})
	flags.bindJob(command.Flags())
	flags.bindRewind(command.Flags())
	command.Flags().BoolVar(&yes, "yes", false, "do not ask for confirmation")
	return command
}

func confirmReset(ctx context.Context, job, brokers, state string) error {
	warning := fmt.Sprintf("deletes the offsets of job %s on %s, and its state and epochs in %s", job, brokers, state)
	if !term.IsTerminal(int(os.Stdin.Fd())) {
		return wrongCallf("reset %s, and there is no terminal to ask on: confirm with --yes", warning)
	}
	fmt.Fprintf(os.Stderr, "This %s. Go on? [y/N] ", warning)
	answers := make(chan string, 1)
	go func() {
		line, _ := bufio.NewReader(os.Stdin).ReadString('\n')
		answers <- strings.ToLower(strings.TrimSpace(line))
	}()
	select {
	case answer := <-answers:
		if answer == "y" || answer == "yes" {
			return nil
		}
	case <-ctx.Done():
	}
	return errors.New("not confirmed, so nothing has changed")
}
