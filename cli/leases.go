package cli

import (
	"context"
	"fmt"
	"slices"

	"github.com/spf13/cobra"

	"github.com/varve-stream/varve/internal/commit"
	"github.com/varve-stream/varve/internal/segstore"
	"github.com/varve-stream/varve/topology"
)

type printedLease struct {
	ID      string `json:"id"`
	Epoch   int64  `json:"epoch"`
	Holder  string `json:"holder"`
	Expires string `json:"expires,omitempty"`
	Pinned  bool   `json:"pinned"`
}

func (a *app) leasesCommand() *cobra.Command {
	var (
		flags   jobFlags
		breakID string
		asJSON  bool
	)
	command := a.jobCommand("leases", "List the leases that keep epochs from retention, or break one",
		func(ctx context.Context, job *topology.Topology, _ []string) error {
			store, err := openClaimedStore(ctx, &flags, job.Name())
			if err != nil {
				return err
			}
			leases, err := store.Leases(ctx)
			switch {
			case err != nil:
				return err
			case breakID == "":
				return a.printLeases(leases, asJSON)
			case !slices.ContainsFunc(leases, func(lease segstore.LeaseInfo) bool { return lease.ID == breakID }):
				return fmt.Errorf("there is no lease %q: `leases` lists those there are", breakID)
			}
			if err := store.BreakLease(ctx, breakID); err != nil {
				return err
			}
			fmt.Fprintf(a.out, "Broke lease %s.\n", breakID)
			return nil
		})
	flags.bindJob(command.Flags())
	command.Flags().StringVar(&breakID, "break", "", "end the lease with this `ID`, whoever holds it")
	bindJSON(command, &asJSON)
	return command
}

// openClaimedStore refuses a store that is not the job's, so that a mistyped path does not read as having no leases.
func openClaimedStore(ctx context.Context, flags *jobFlags, job string) (*segstore.Store, error) {
	public, err := flags.openStore()
	if err != nil {
		return nil, err
	}
	store := commit.StoreOf(public).Engine
	if store == nil {
		return nil, wrongCallf("a job without a store has no leases")
	}
	identity, _, err := store.Identity(ctx)
	if err == nil && identity.Group != job {
		err = fmt.Errorf("the store %s holds no state of job %q: give the --state that it runs with", store, job)
	}
	return store, err
}

func (a *app) printLeases(leases []segstore.LeaseInfo, asJSON bool) error {
	printed := make([]printedLease, len(leases))
	rows := make([][]string, len(leases))
	for i, lease := range leases {
		printed[i] = printedLease{ID: lease.ID, Epoch: lease.Epoch, Holder: lease.Holder, Pinned: lease.Pinned}
		expires := "when broken"
		if lease.Pinned {
			expires = "when its restore ends"
		} else if !lease.Expires.IsZero() {
			expires = timeText(lease.Expires)
			printed[i].Expires = expires
		}
		rows[i] = []string{lease.ID, fmt.Sprint(lease.Epoch), lease.Holder, expires}
	}
	if asJSON {
		return a.printJSON(printed)
	}
	return a.printTable([]string{"ID", "EPOCH", "HOLDER", "EXPIRES"}, rows)
}
