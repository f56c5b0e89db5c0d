package cli

import (
	"fmt"
	"strings"

	"github.com/spf13/pflag"

	"github.com/varve-stream/varve/runner"
)

func (f *jobFlags) bindMend(flags *pflag.FlagSet) {
	flags.BoolVar(&f.config.KeepOutput, "keep-output", false, "leave the output as it is, with no tombstones for keys that were written since")
}

// printMended takes "were", or "would be".
func (a *app) printMended(topics []runner.MendedTopic, were string) error {
	var undone [][]string
	for _, t := range topics {
		if !t.Keyed {
			for _, run := range t.Undone {
				undone = append(undone, []string{t.Topic, fmt.Sprint(run.Partition), fmt.Sprintf("%d to %d", run.First, run.Last), fmt.Sprint(run.Records)})
			}
			continue
		}
		fmt.Fprintf(a.out, "Keys of %s that %s given their right value: %d. Keys that %[2]s deleted: %[4]d.\n", t.Topic, were, t.Replaced, t.Deleted)
		if len(t.Examples) > 0 {
			fmt.Fprintf(a.out, "  Among them: %.60q\n", t.Examples)
		}
		if t.Unsure > 0 {
			fmt.Fprintf(a.out, "  Windows that may be right, and %s left as they are: %d.\n", were, t.Unsure)
		}
		if t.Incomplete {
			fmt.Fprintf(a.out, "  The topic may have dropped records written since, so every row %s checked or sent. A key that only those records had stays with consumers.\n", strings.Replace(were, "were", "was", 1))
		}
	}
	if len(undone) == 0 {
		return nil
	}
	fmt.Fprintf(a.out, "These records have no key to mend them by, and %s undone. `tail` marks them after a restore.\n\n", were)
	defer fmt.Fprintln(a.out)
	return a.printTable([]string{"TOPIC", "PARTITION", "OFFSETS", "RECORDS"}, undone)
}
