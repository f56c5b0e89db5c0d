package kafka

import (
	"context"
	"errors"
	"strconv"
	"strings"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
	"go.uber.org/zap"

	"github.com/varve-stream/varve/internal/base/fatal"
)

// controlSegment is how long the control topic writes to one segment. Kafka compacts only closed
// segments, so at its default of a week every start would read a week of reports.
const controlSegment = time.Hour

func controlSegmentMs() *string { return new(strconv.FormatInt(controlSegment.Milliseconds(), 10)) }

// EnsureControlTopic creates a job's control topic if it is missing.
func (c *Cluster) EnsureControlTopic(ctx context.Context, name string) error {
	configs := map[string]*string{"cleanup.policy": new("compact"), "segment.ms": controlSegmentMs()}
	err := c.EnsureTopics(ctx, 1, configs, name)
	// Some services keep the segments' length to themselves.
	if errors.Is(err, kerr.PolicyViolation) || errors.Is(err, kerr.InvalidConfig) {
		delete(configs, "segment.ms")
		return c.EnsureTopics(ctx, 1, configs, name)
	}
	return err
}

// AdoptControlTopic is for one that others may have made. It refuses one whose records would expire, as far as its settings can be read.
func (c *Cluster) AdoptControlTopic(ctx context.Context, name string) error {
	settings := c.settings(ctx, name)
	policy := settings["cleanup.policy"]
	for _, limit := range []kadm.Config{settings["retention.ms"], settings["retention.bytes"]} {
		if n, err := strconv.ParseInt(limit.MaybeValue(), 10, 64); err == nil && n >= 0 && strings.Contains(policy.MaybeValue(), "delete") {
			return fatal.Errorf("topic %q has cleanup.policy=%s and %s=%d, so Kafka would delete the job's identity and epochs: give it cleanup.policy=compact",
				name, policy.MaybeValue(), limit.Key, n)
		}
	}
	c.shortenSegments(ctx, name, settings)
	return nil
}

// shortenSegments gives a control topic that has no segment.ms of its own that of a new one.
// A job runs without it, so nothing comes of a failure.
func (c *Cluster) shortenSegments(ctx context.Context, name string, settings map[string]kadm.Config) {
	policy, segment := settings["cleanup.policy"], settings["segment.ms"]
	// Under any other policy, a closed segment could be deleted.
	if policy.MaybeValue() != "compact" || segment.Source == kmsg.ConfigSourceDynamicTopicConfig {
		return
	}
	if ms, err := strconv.ParseInt(segment.MaybeValue(), 10, 64); err != nil || ms <= controlSegment.Milliseconds() {
		return
	}
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	answers, err := c.admin.AlterTopicConfigs(ctx, []kadm.AlterConfig{{Name: "segment.ms", Value: controlSegmentMs()}}, name)
	if err == nil && len(answers) > 0 {
		err = answers[0].Err
	}
	if err != nil {
		c.logger.Info("starts would be quicker with this setting on the control topic", zap.String("topic", name), zap.Stringp("segment.ms", controlSegmentMs()), zap.Error(err))
	}
}
