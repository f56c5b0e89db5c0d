// Package apachekafka runs real Apache Kafka brokers on loopback, for tests and
// benchmarks. It needs Java, Maven and a working folder inside the repository.
package apachekafka

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"
	"golang.org/x/sync/errgroup"

	"github.com/varve-stream/varve/internal/testrig/jvm"
)

const startLimit = 4 * time.Minute

// Config says which cluster to run.
type Config struct {
	// Version is a Kafka release. Empty means KAFKA_VERSION, or else the default of scripts/fetch-kafka.
	Version string
	// Brokers is 1, the default, or 3. Each is also a controller, so three survive the loss of one.
	Brokers int
	// Dir holds each broker's data and its log, N/server.log. Empty means a folder that Close removes.
	Dir string
	// Secure adds the listeners and the authorizer that [Security] describes.
	Secure bool
	// Fast lets the JVM optimise, which pays only in a long run under load.
	Fast bool
}

// Cluster is a running cluster. It is safe for concurrent use.
type Cluster struct {
	config     Config
	jars       string
	removesDir bool
	// listeners holds each broker's addresses by listener name.
	listeners []map[string]string
	security  Security

	mu      sync.Mutex
	running []*jvm.Process
}

// Start returns once every broker serves clients and both coordinators answer.
// The context bounds only the start.
func Start(ctx context.Context, config Config) (_ *Cluster, err error) {
	if config.Brokers == 0 {
		config.Brokers = 1
	}
	if config.Brokers != 1 && config.Brokers != 3 {
		return nil, fmt.Errorf("a test cluster has 1 or 3 brokers, not %d", config.Brokers)
	}
	c := &Cluster{config: config, running: make([]*jvm.Process, config.Brokers)}
	if c.jars, err = jvm.Fetch(ctx, "fetch-kafka", cmp.Or(config.Version, os.Getenv("KAFKA_VERSION"))); err != nil {
		return nil, err
	}
	defer func() {
		if err != nil {
			c.Close()
		}
	}()
	if err := c.configure(); err != nil {
		return nil, fmt.Errorf("configuring Kafka: %w", err)
	}
	ctx, cancel := context.WithTimeout(ctx, startLimit)
	defer cancel()
	brokers, starting := errgroup.WithContext(ctx)
	for i := range config.Brokers {
		brokers.Go(func() error {
			if err := c.format(starting, i); err != nil {
				return err
			}
			return c.Restart(starting, i)
		})
	}
	if err := brokers.Wait(); err != nil {
		return nil, err
	}
	return c, c.await(ctx, 0, hasCoordinators)
}

// Addrs returns each broker's plain HOST:PORT, by node id. A restart keeps them.
func (c *Cluster) Addrs() []string { return c.addrs(plainListener) }

func (c *Cluster) addrs(listener string) []string {
	addrs := make([]string, len(c.listeners))
	for i, listeners := range c.listeners {
		addrs[i] = listeners[listener]
	}
	return addrs
}

// Kill ends the broker with node id i by SIGKILL, if it is running, and waits until it is gone.
func (c *Cluster) Kill(i int) { c.replace(i, nil) }

func (c *Cluster) replace(i int, next *jvm.Process) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if old := c.running[i]; old != nil {
		old.Kill()
	}
	c.running[i] = next
}

// Restart kills a broker if need be, starts it on its data, and waits until it
// serves clients. Its replicas may still be catching up.
func (c *Cluster) Restart(ctx context.Context, i int) error {
	c.Kill(i)
	broker, err := c.java(i, "kafka.Kafka", c.path(i, propertiesFile))
	if err != nil {
		return err
	}
	c.replace(i, broker)
	return c.await(ctx, i, func(ctx context.Context, admin *kadm.Client) bool {
		// Each live broker answers for itself, and a fenced one is not listed.
		versions, err := admin.ApiVersions(ctx)
		answer, listed := versions[int32(i)]
		return err == nil && listed && answer.Err == nil
	})
}

// Close kills every broker. It may be called twice.
func (c *Cluster) Close() {
	for i := range c.running {
		c.Kill(i)
	}
	if c.removesDir {
		_ = os.RemoveAll(c.config.Dir) // a leftover temporary folder harms nothing
	}
}

func (c *Cluster) path(i int, name string) string {
	return filepath.Join(c.config.Dir, strconv.Itoa(i), name)
}

// hasCoordinators also makes Kafka create its internal topics, so that no test pays for that.
func hasCoordinators(ctx context.Context, admin *kadm.Client) bool {
	return admin.FindGroupCoordinators(ctx, "ready").Ok() && admin.FindTxnCoordinators(ctx, "ready").Ok()
}

// await puts a question to broker i until it says yes, or exits.
func (c *Cluster) await(ctx context.Context, i int, ready func(context.Context, *kadm.Client) bool) error {
	c.mu.Lock()
	broker := c.running[i]
	c.mu.Unlock()
	if broker == nil {
		return fmt.Errorf("broker %d was killed as it started", i)
	}
	admin, err := kadm.NewOptClient(kgo.SeedBrokers(c.Addrs()[i]), kgo.RequestRetries(0), kgo.MetadataMinAge(10*time.Millisecond))
	if err != nil {
		return err
	}
	defer admin.Close()
	ctx, cancel := context.WithTimeout(ctx, startLimit)
	defer cancel()
	for {
		attempt, cancel := context.WithTimeout(ctx, 5*time.Second)
		ok := ready(attempt, admin)
		cancel()
		if ok {
			return nil
		}
		select {
		case <-time.After(100 * time.Millisecond):
		case <-broker.Exited():
			return fmt.Errorf("broker %d exited as it started: %s", i, broker.LogTail())
		case <-ctx.Done():
			return fmt.Errorf("waiting for broker %d: %w: %s", i, context.Cause(ctx), broker.LogTail())
		}
	}
}
