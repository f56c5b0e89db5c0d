package runner_test

import (
	"testing"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/varve-stream/varve/internal/tools/devbroker"
)

func TestATopicWhoseSettingsAreDeniedMayBeCompacted(t *testing.T) {
	w := newWorld(t, 1)
	broker, err := devbroker.Start(devbroker.Config{})
	require.NoError(t, err)
	t.Cleanup(broker.Close)
	require.NoError(t, broker.Cluster().CreateTopic(w.in, 1, nil))
	broker.Cluster().ControlKey(kmsg.DescribeConfigs.Int16(), func(request kmsg.Request) (kmsg.Response, error, bool) {
		broker.Cluster().KeepControl()
		response := request.ResponseKind().(*kmsg.DescribeConfigsResponse)
		for _, asked := range request.(*kmsg.DescribeConfigsRequest).Resources {
			response.Resources = append(response.Resources, kmsg.DescribeConfigsResponseResource{
				ResourceType: asked.ResourceType, ResourceName: asked.ResourceName, ErrorCode: kerr.TopicAuthorizationFailed.Code,
			})
		}
		return response, nil, true
	})
	w.config.Brokers = []string{broker.Addr()}
	w.deploy(goodMarket)
	w.runToEnd()

	backfill := w.backfill(goodMarket)
	backfill.runToEnd()
	_, err = w.runner().CutOver(w.ctx(), backfill.runner())
	require.ErrorContains(t, err, "allow the job DescribeConfigs")

	mended := w.restore(w.latest()).Output
	require.NotEmpty(t, mended)
	for _, topic := range mended {
		require.True(t, topic.Incomplete, topic.Topic)
	}
}

func TestAControlTopicThatWouldExpireIsRefused(t *testing.T) {
	for name, c := range map[string]struct {
		settings []string
		refused  bool
	}{
		"Kafka's defaults":  {nil, true},
		"both policies":     {[]string{"cleanup.policy=compact,delete"}, true},
		"limited in size":   {[]string{"retention.ms=-1", "retention.bytes=1000000"}, true},
		"without retention": {[]string{"retention.ms=-1"}, false},
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t, 1)
			w.kafka.CreateTopic(w.name+"-barriers", 1, c.settings...)
			if err := w.tryToEnd(); c.refused {
				require.ErrorContains(t, err, "cleanup.policy=compact")
			} else {
				require.NoError(t, err)
			}
		})
	}
}
