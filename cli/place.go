package cli

import (
	"errors"
	"time"

	"github.com/spf13/pflag"

	"github.com/varve-stream/varve/runner"
)

// bindPlace binds the flags that say who a member is.
func (f *jobFlags) bindPlace(flags *pflag.FlagSet) {
	flags.StringVar(&f.config.InstanceID, "instance-id", "", "be the static member `ID`, whose partitions wait for it across a restart")
	flags.IntVar(&f.config.Standbys, "standbys", 0, "have `N` other members keep a copy of each partition's state, to take over after a crash")
}

func (f *jobFlags) bindStart(flags *pflag.FlagSet) {
	const usage = "the `POSITION` at which to begin an input that the job has never read: earliest (the default), latest, or a time such as 2026-01-31T09:00:00Z"
	flags.Func("start-at", usage, func(text string) (err error) {
		f.config.StartAt, err = parseStart(text)
		return err
	})
}

func parseStart(text string) (runner.Start, error) {
	switch at, err := time.Parse(time.RFC3339, text); {
	case text == "earliest":
		return runner.Start{}, nil
	case text == "latest":
		return runner.Latest(), nil
	case err == nil:
		return runner.AtTime(at), nil
	}
	return runner.Start{}, errors.New("give earliest, latest, or a time with its zone, such as 2026-01-31T09:00:00Z")
}
