package cli

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"github.com/varve-stream/varve/runner"
	"github.com/varve-stream/varve/statestore"
	"github.com/varve-stream/varve/topology"
)

func (a *app) verifyCommand() *cobra.Command {
	var flags jobFlags
	command := a.jobCommand("verify", "Check every retained snapshot in the store, and change nothing",
		func(ctx context.Context, job *topology.Topology, _ []string) error {
			if flags.state == "none" {
				return wrongCallf("a job without a store has nothing to verify")
			}
			group, err := flags.newRunner(job, a)
			if err != nil {
				return err
			}
			done := a.showProgress(ctx, "verifying", nil)
			found, err := group.Verify(ctx)
			done()
			if err != nil {
				return err
			}
			if a.asJSON {
				err = a.printJSON(found)
			} else {
				err = a.printVerification(found)
			}
			return errors.Join(err, damageError(found))
		})
	flags.bindJob(command.Flags())
	a.bindJSON(command)
	return command
}

func (a *app) printVerification(found runner.Verification) error {
	fmt.Fprintf(a.out, "Checked the live state and the complete epochs (%s): %d files, %d bytes.\n", epochsText(found.Epochs), found.Files, found.Bytes)
	if found.NewestWhole != nil {
		fmt.Fprintf(a.out, "The newest whole epoch is %d.\n", *found.NewestWhole)
	} else {
		fmt.Fprintln(a.out, "The store shows no epoch to be both whole and not undone.")
	}
	if len(found.Damage) == 0 {
		fmt.Fprintln(a.out, "Nothing is damaged.")
		return nil
	}
	rows := make([][]string, len(found.Damage))
	for i, damage := range found.Damage {
		problem, _, _ := strings.Cut(damage.Problem, "\n")
		rows[i] = []string{damage.File, epochsText(damage.Epochs), problem}
	}
	return a.printTable([]string{"DAMAGED FILE", "SPOILS", "PROBLEM"}, rows)
}

func damageError(found runner.Verification) error {
	switch {
	case len(found.Damage) == 0:
		return nil
	case found.NewestWhole == nil:
		return errors.New("the store is damaged: put back the listed files from a backup or, if the job cannot load its state, `restore` an epoch that is not spoilt and that `epochs` calls complete. With none, start over with `reset`")
	}
	return fmt.Errorf("the store is damaged: put back the listed files from a backup or, if the job cannot load its state, run `restore --epoch %d`", *found.NewestWhole)
}

// epochsText writes ascending epochs as in "live,3-7,9".
func epochsText(epochs []int64) string {
	var runs []string
	for len(epochs) > 0 {
		first, length := epochs[0], 1
		for first != statestore.LiveEpoch && length < len(epochs) && epochs[length] == first+int64(length) {
			length++
		}
		switch {
		case first == statestore.LiveEpoch:
			runs = append(runs, "live")
		case length == 1:
			runs = append(runs, fmt.Sprint(first))
		default:
			runs = append(runs, fmt.Sprintf("%d-%d", first, epochs[length-1]))
		}
		epochs = epochs[length:]
	}
	if len(runs) == 0 {
		return "none"
	}
	return strings.Join(runs, ",")
}
