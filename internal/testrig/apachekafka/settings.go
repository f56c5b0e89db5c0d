package apachekafka

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"net"
	"os"
	"path/filepath"
	"strings"
)

const (
	propertiesFile = "server.properties"

	controllerListener = "CONTROLLER"
	plainListener      = "PLAINTEXT"
)

// testSettings make a broker small, and quick to rebalance, abort, compact and notice a death.
const testSettings = `
process.roles=broker,controller
controller.listener.names=CONTROLLER
inter.broker.listener.name=PLAINTEXT
listener.security.protocol.map=CONTROLLER:PLAINTEXT,PLAINTEXT:PLAINTEXT,TLS:SSL,MUTUAL:SSL,SASL:SASL_SSL
auto.create.topics.enable=false
num.network.threads=2
num.io.threads=4
offsets.topic.num.partitions=3
transaction.state.log.num.partitions=3
group.initial.rebalance.delay.ms=0
group.min.session.timeout.ms=1000
transaction.abort.timed.out.transaction.cleanup.interval.ms=500
log.cleaner.backoff.ms=500
log.cleaner.dedupe.buffer.size=8388608
log.index.size.max.bytes=1048576
`

// failoverSettings are for three brokers. One alone must not be fenced when the machine is busy.
const failoverSettings = `
broker.heartbeat.interval.ms=500
broker.session.timeout.ms=3000
replica.lag.time.max.ms=5000
replica.fetch.backoff.ms=200
leader.imbalance.check.interval.seconds=5
`

// configure chooses the ports and writes each broker's files.
func (c *Cluster) configure() (err error) {
	c.removesDir = c.config.Dir == ""
	if c.removesDir {
		c.config.Dir, err = os.MkdirTemp("", "varve-kafka-")
	} else if c.config.Dir, err = filepath.Abs(c.config.Dir); err == nil {
		err = os.MkdirAll(c.config.Dir, 0o700)
	}
	if err != nil {
		return err
	}
	names, shared := []string{controllerListener, plainListener}, testSettings
	if c.config.Secure {
		names = append(names, tlsListener, mutualListener, saslListener)
	}
	if c.listeners, err = freeAddrs(c.config.Brokers, names); err != nil {
		return err
	}
	if c.config.Secure {
		secure, err := c.secure()
		if err != nil {
			return err
		}
		shared += secure
	}
	shared += c.replication()
	for i := range c.config.Brokers {
		if err := errors.Join(
			os.MkdirAll(c.path(i, ""), 0o700),
			os.WriteFile(c.path(i, propertiesFile), []byte(shared+c.identity(i, names)), 0o600),
		); err != nil {
			return err
		}
	}
	return nil
}

func (c *Cluster) replication() string {
	var voters []string
	for i, addr := range c.addrs(controllerListener) {
		voters = append(voters, fmt.Sprintf("%d@%s", i, addr))
	}
	settings := fmt.Sprintf(`
controller.quorum.voters=%s
default.replication.factor=%[2]d
offsets.topic.replication.factor=%[2]d
transaction.state.log.replication.factor=%[2]d
min.insync.replicas=%[3]d
transaction.state.log.min.isr=%[3]d
`, strings.Join(voters, ","), len(voters), min(len(voters), 2))
	if len(voters) > 1 {
		settings += failoverSettings
	}
	return settings
}

// identity takes the listeners' names with the controller's first, which is not advertised.
func (c *Cluster) identity(i int, names []string) string {
	var listeners []string
	for _, name := range names {
		listeners = append(listeners, name+"://"+c.listeners[i][name])
	}
	return fmt.Sprintf("node.id=%d\nlog.dirs=%s\nlisteners=%s\nadvertised.listeners=%s\n",
		i, c.path(i, "data"), strings.Join(listeners, ","), strings.Join(listeners[1:], ","))
}

// freeAddrs chooses below the ports that the system hands out, so that no
// client socket takes a broker's port while the broker is down.
func freeAddrs(brokers int, names []string) ([]map[string]string, error) {
	const lowest, span, tries = 12000, 18000, 100
	addrs := make([]map[string]string, brokers)
	for i := range addrs {
		addrs[i] = map[string]string{}
		for failures := 0; len(addrs[i]) < len(names); {
			held, err := net.Listen("tcp", fmt.Sprint("127.0.0.1:", lowest+rand.IntN(span)))
			if err == nil {
				defer held.Close()
				addrs[i][names[len(addrs[i])]] = held.Addr().String()
			} else if failures++; failures == tries {
				return nil, err
			}
		}
	}
	return addrs, nil
}
