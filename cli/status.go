package cli

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/varve-stream/varve/runner"
	"github.com/varve-stream/varve/topology"
)

func (a *app) statusCommand() *cobra.Command {
	command, flags := a.groupCommand("status", "Show the job's members, lag, state size and latest epoch",
		func(ctx context.Context, job *topology.Topology, group *runner.GroupRunner, _ []string) error {
			overview, err := group.Overview(ctx)
			if err != nil {
				return err
			}
			if a.asJSON {
				return a.printJSON(overview)
			}
			return a.printOverview(job.Name(), overview)
		})
	flags.bindJob(command.Flags())
	a.bindJSON(command)
	return command
}

func (a *app) printOverview(job string, o runner.Overview) error {
	fmt.Fprintf(a.out, "Job %s, timeline %d. Members: %d.\n", job, o.Timeline, len(o.Members))
	a.printVersions(o)
	if o.Restoring {
		fmt.Fprintln(a.out, "A restore is under way.")
	}
	if o.Latest == nil {
		fmt.Fprintln(a.out, "It has no complete epoch yet.")
	} else {
		fmt.Fprintf(a.out, "The latest epoch is %d, taken %s.\n", o.Latest.Epoch, timeText(o.Latest.TriggeredAt))
	}
	a.printSlowest(o.Partitions)
	owners := map[int32]string{}
	for _, m := range o.Members {
		for _, partition := range m.Partitions {
			owners[partition] = m.URL
			if m.URL == "" {
				owners[partition] = m.ID
			}
		}
	}
	var rows [][]string
	for _, p := range o.Partitions {
		var lag int64
		for _, n := range p.Lag {
			lag += n
		}
		owner, committed, lagText := "-", "-", fmt.Sprint(lag)
		if len(p.Lag) < len(p.Offsets) {
			lagText = ">=" + lagText
		}
		if name, ok := owners[p.Partition]; ok {
			owner = escaped(name)
		}
		if !p.CommittedAt.IsZero() {
			committed = timeText(p.CommittedAt)
		}
		rows = append(rows, []string{fmt.Sprint(p.Partition), owner, lagText, fmt.Sprint(p.StoredBytes), committed, versionsText(p.Version)})
	}
	fmt.Fprintln(a.out)
	return a.printTable([]string{"PARTITION", "MEMBER", "LAG", "STORED BYTES", "LAST COMMIT", "BY VERSION"}, rows)
}

// escaped is for text that any client of the brokers may have chosen.
func escaped(text string) string { return strings.Trim(fmt.Sprintf("%q", text), `"`) }

func versionsText(versions ...string) string {
	return cmp.Or(escaped(strings.Join(versions, ",")), "-")
}

func (a *app) printVersions(o runner.Overview) {
	fmt.Fprintf(a.out, "This command has version %s.\n", o.Version)
	running := map[string][]string{}
	for _, m := range o.Members {
		running[m.Version] = append(running[m.Version], escaped(cmp.Or(m.URL, m.ID)))
	}
	for _, version := range slices.Sorted(maps.Keys(running)) {
		which := "another version, " + escaped(version)
		switch version {
		case o.Version:
			which = "this version"
		case "":
			which = "an unknown version, as in a rebalance or with an earlier Varve"
		}
		fmt.Fprintf(a.out, "Running %s: %s.\n", which, listText(running[version]))
	}
}

func (a *app) printSlowest(partitions []runner.PartitionOverview) {
	var (
		where   string
		slowest time.Time
	)
	for _, p := range partitions {
		for _, topic := range slices.Sorted(maps.Keys(p.EventTimes)) {
			if at := p.EventTimes[topic]; !slices.Contains(p.Quiet, topic) && (where == "" || at.Before(slowest)) {
				where, slowest = fmt.Sprintf("topic %s, partition %d", topic, p.Partition), at
			}
		}
	}
	if where != "" && slowest.IsZero() {
		fmt.Fprintf(a.out, "Furthest behind in event time is %s, which has had no row.\n", where)
	} else if where != "" {
		fmt.Fprintf(a.out, "Furthest behind in event time is %s, at %s.\n", where, timeText(slowest))
	}
}
