package kafkatest

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kgo"
)

func TestKeysArePlacedAsJavaPlacesThem(t *testing.T) {
	c := New(t)
	topic := c.Name("keys")
	require.Nil(t, c.ReadCommitted(topic))
	c.CreateTopic(topic, 7)
	c.Produce(&kgo.Record{Topic: topic, Key: []byte("foobar")}, &kgo.Record{Topic: topic, Key: []byte("abc")})
	placed := map[string]int32{}
	for _, record := range c.ReadCommitted(topic) {
		placed[string(record.Key)] = record.Partition
	}
	// Java's murmur2 gives -790332482 and 479470107 for these keys.
	require.Equal(t, map[string]int32{"foobar": (-790332482 & 0x7fffffff) % 7, "abc": 479470107 % 7}, placed)
}

func TestCreateTopicAppliesConfigs(t *testing.T) {
	c := New(t)
	topic := c.Name("compacted")
	c.CreateTopic(topic, 1, "cleanup.policy=compact")
	described, err := c.Admin().DescribeTopicConfigs(t.Context(), topic)
	require.NoError(t, err)
	configs := map[string]string{}
	for _, config := range described[0].Configs {
		configs[config.Key] = config.MaybeValue()
	}
	require.Equal(t, "compact", configs["cleanup.policy"])
}

func TestNamesAreLegalAndUnique(t *testing.T) {
	t.Run("é/"+strings.Repeat("long name ", 30), func(t *testing.T) {
		c := New(t)
		require.Regexp(t, `^[a-zA-Z0-9_-]{1,100}$`, c.Name("my topic"))
		require.Equal(t, c.Name("a"), c.Name("a"))
		require.NotEqual(t, c.Name("a"), c.Name("b"))
		require.NotEqual(t, c.Name("a"), New(t).Name("a"))
	})
}

func TestBrokersComeFromTheEnvironment(t *testing.T) {
	first := New(t)
	t.Setenv("VARVE_TEST_BROKERS", strings.Join(first.Brokers(), ", "))
	second := New(t)
	require.Equal(t, first.Brokers(), second.Brokers())
	topic := first.Name("shared")
	first.CreateTopic(topic, 2)
	second.ProduceTo(topic, 1, "v")
	require.EqualValues(t, 1, first.ReadCommitted(topic)[0].Partition)
}
