package cli

import (
	"context"
	"time"

	"github.com/spf13/cobra"
	"go.uber.org/zap"

	"github.com/varve-stream/varve/internal/base/goruntime"
	"github.com/varve-stream/varve/topology"
)

func (a *app) runCommand() *cobra.Command {
	var (
		flags jobFlags
		web   httpFlags
	)
	config := &flags.config
	command := a.jobCommand("run", "Join the job's group, and process its share of the partitions",
		func(ctx context.Context, job *topology.Topology, _ []string) error {
			switch {
			case config.BarrierInterval < 0:
				return wrongCallf("--barrier-interval cannot be negative: 0 turns epochs off")
			case config.BarrierInterval == 0:
				config.BarrierInterval = -1
			}
			if config.SegmentCacheMiB == 0 {
				config.SegmentCacheMiB = -1
			}
			return a.runMember(ctx, job, &flags, &web)
		})
	set := command.Flags()
	flags.bindMember(set)
	flags.bindPlace(set)
	web.bind(set)
	set.DurationVar(&config.CommitInterval, "commit-interval", 0, "the time between commits; 200ms by default, and 1s on S3")
	set.DurationVar(&config.BarrierInterval, "barrier-interval", time.Minute, "the time between epochs; 0 turns them off")
	set.BoolVar(&config.StopAtEnd, "stop-at-end", false, "read to the inputs' ends as they are now, take an epoch and exit")
	set.BoolVar(&config.Drain, "drain", false, "as --stop-at-end, and close every window at the end")
	set.IntVar(&config.SegmentCacheMiB, "segment-cache-mib", 1024, "keep up to `N` MiB of segments from S3 on local disk; 0 turns that off")
	set.IntVar(&flags.retention.Epochs, "keep-epochs", 0, "keep the newest `N` epochs; with neither this nor --keep-age, 100 and all that the last setting covers")
	set.DurationVar(&flags.retention.Age, "keep-age", 0, "keep the epochs that are younger than this")
	return command
}

func (a *app) runMember(ctx context.Context, job *topology.Topology, flags *jobFlags, web *httpFlags) error {
	group, err := flags.newRunner(job, a)
	if err != nil {
		return err
	}
	if flags.config.StopAtEnd || flags.config.Drain {
		defer a.showProgress(ctx, "reading to the end", func() []zap.Field {
			var read int64
			for _, partition := range group.Status(ctx).Partitions {
				read += partition.Read
			}
			return []zap.Field{zap.Int64("records", read)}
		})()
	}
	listening, err := web.listen()
	switch {
	case err != nil:
		return err
	case listening != nil:
		goruntime.SpareThreads()
		return listening.Run(ctx, group)
	}
	return group.Run(ctx)
}
