package cli

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/varve-stream/varve/barrier"
	"github.com/varve-stream/varve/runner"
	"github.com/varve-stream/varve/topology"
)

func (a *app) epochsCommand() *cobra.Command {
	command, flags := a.groupCommand("epochs", "List the retained epochs, oldest first",
		func(ctx context.Context, _ *topology.Topology, group *runner.GroupRunner, _ []string) error {
			epochs, err := group.Epochs(ctx)
			if err != nil {
				return err
			}
			if a.asJSON {
				return a.printJSON(epochs)
			}
			var rows [][]string
			for _, epoch := range epochs {
				status := "complete"
				if !epoch.Complete {
					status = "partial"
				} else if epoch.Undone {
					status = "undone"
				}
				rows = append(rows, []string{fmt.Sprint(epoch.Epoch), status, timeText(epoch.TriggeredAt), fmt.Sprint(epoch.Timeline), versionsText(epoch.Versions...), strings.Join(epoch.Names, " "), sumsText(epoch.Offsets)})
			}
			return a.printTable([]string{"EPOCH", "STATUS", "TAKEN", "TIMELINE", "VERSION", "PINNED AS", "SUM OF OFFSETS"}, rows)
		})
	flags.bindJob(command.Flags())
	a.bindJSON(command)
	return command
}

// sumsText gives one number per topic, since a topic may have hundreds of partitions.
func sumsText(offsets barrier.Offsets) string {
	var sums []string
	for _, topic := range slices.Sorted(maps.Keys(offsets)) {
		var sum int64
		for _, offset := range offsets[topic] {
			sum += offset
		}
		sums = append(sums, fmt.Sprintf("%s=%d", topic, sum))
	}
	return strings.Join(sums, " ")
}
