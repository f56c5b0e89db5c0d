package cli

import (
	"context"
	"time"

	"github.com/spf13/pflag"

	"github.com/varve-stream/varve/internal/store/segstore"
	"github.com/varve-stream/varve/runner"
	"github.com/varve-stream/varve/statestore"
)

// moment is a point in a job's past. Its zero value is the last commit.
type moment struct{ epoch, at string }

func (m *moment) bindMoment(flags *pflag.FlagSet) {
	flags.StringVar(&m.epoch, "epoch", "", "read epoch `N`, a named one, or latest, which needs no brokers")
	flags.StringVar(&m.at, "at", "", "replay the input up to `TIME`, such as 2026-01-31T09:00:00Z, from the epoch before it")
}

// momentOf reads an epoch's number or name, latest or a time.
func momentOf(text string) moment {
	if segstore.IsEpochText(text) {
		return moment{epoch: text}
	}
	return moment{at: text}
}

// check is for before anything is opened.
func (m moment) check() error {
	switch _, err := m.time(); {
	case m.epoch != "" && m.at != "":
		return wrongCallf("give --epoch or --at, not both")
	case m.at != "" && err != nil:
		return wrongCallf("a time has its zone, such as 2026-01-31T09:00:00Z, and %q is none", m.at)
	case m.epoch != "" && !segstore.IsEpochText(m.epoch):
		return wrongCallf("--epoch takes latest, or a number or name that `epochs` lists, not %q", m.epoch)
	}
	return nil
}

func (m moment) time() (time.Time, error) { return time.Parse(time.RFC3339, m.at) }

// open is for a moment that has been checked.
func (m moment) open(ctx context.Context, group *runner.GroupRunner) (_ *runner.Snapshot, err error) {
	if at, err := m.time(); err == nil {
		return group.SnapshotAt(ctx, at)
	}
	epoch := statestore.LiveEpoch
	if m.epoch != "" {
		if epoch, err = group.FindEpoch(ctx, m.epoch); err != nil {
			return nil, err
		}
	}
	return group.Snapshot(ctx, epoch)
}
