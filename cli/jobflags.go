package cli

import (
	"cmp"
	"net"
	"strings"
	"time"

	"github.com/spf13/pflag"

	"github.com/varve-stream/varve/runner"
	"github.com/varve-stream/varve/topology"
)

// jobFlags is the one place where flags become a runner's config and its store.
// Each command binds the groups that it needs.
type jobFlags struct {
	config   runner.Config
	security securityFlags
	storeFlags
	cacheFlags
}

func (f *jobFlags) bindBrokers(flags *pflag.FlagSet) {
	flags.StringSliceVar(&f.config.Brokers, "brokers", []string{"127.0.0.1:9092"}, "seed brokers, as `HOST:PORT,...`")
	f.security.bind(flags)
}

// bindJob binds what every command on a job takes.
func (f *jobFlags) bindJob(flags *pflag.FlagSet) {
	f.bindBrokers(flags)
	f.bindStore(flags)
	flags.BoolVar(&f.config.AllowStateLoss, "allow-state-loss", false, "accept that --state none loses state at every rebalance and restart")
}

// bindMember binds what a command that may join the group takes.
func (f *jobFlags) bindMember(flags *pflag.FlagSet) {
	f.bindJob(flags)
	f.bindCache(flags)
	f.bindStart(flags)
	flags.DurationVar(&f.config.SessionTimeout, "session-timeout", 15*time.Second, "how long a silent member keeps its partitions")
	flags.DurationVar(&f.config.BarrierTimeout, "barrier-timeout", 2*time.Minute, "how long an epoch may take before it is published as partial")
	flags.StringVar(&f.config.FollowBarriers, "follow-barriers", "", "take the cuts of a barrier-aware broker's barrier `GROUP` as epochs")
	flags.BoolVar(&f.config.LogRows, "log-rows", false, "let the log, the status and errors quote rows, other than those of private nodes")
	flags.BoolVar(&f.config.SkipLostInput, "skip-lost-input", false, "go on past input that Kafka's retention or compaction has deleted")
}

func (f *jobFlags) bindRewind(flags *pflag.FlagSet) {
	flags.BoolVar(&f.config.KeepExternalState, "keep-external-state", false, "accept that the SQL tables which the job writes do not go back with it")
}

// connection returns a config that says how to reach the brokers.
func (f *jobFlags) connection() (runner.Config, error) {
	if len(f.config.Brokers) == 0 {
		return f.config, wrongCallf("--brokers is empty: give at least one as HOST:PORT")
	}
	for i, broker := range f.config.Brokers {
		f.config.Brokers[i] = strings.TrimSpace(broker)
		if host, port, err := net.SplitHostPort(f.config.Brokers[i]); err != nil || host == "" || port == "" || strings.Contains(broker, "/") {
			return f.config, wrongCallf("--brokers takes HOST:PORT, such as 127.0.0.1:9092, not %q", broker)
		}
	}
	var tlsErr, saslErr error
	f.config.TLS, tlsErr = f.security.encryption()
	f.config.SASL, saslErr = f.security.login()
	if err := cmp.Or(tlsErr, saslErr); err != nil {
		return f.config, wrongCall{err}
	}
	return f.config, nil
}

// newRunner connects to nothing, so an error in its config is a wrong call.
func (f *jobFlags) newRunner(job *topology.Topology, a *app) (*runner.GroupRunner, error) {
	config, err := f.connection()
	if err != nil {
		return nil, err
	}
	if config.Store, err = f.openStore(); err != nil {
		return nil, err
	}
	if config.StateCache, err = a.openCache(f.cacheFlags); err != nil {
		return nil, err
	}
	config.Logger = a.logger
	group, err := runner.NewGroupRunner(job, config)
	if err != nil {
		return nil, wrongCall{err}
	}
	return group, nil
}
