package main

import (
	"net"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

func closedAddress(t *testing.T) string {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	require.NoError(t, listener.Close())
	return listener.Addr().String()
}

func TestAWrongPipelineGivesEveryError(t *testing.T) {
	t.Parallel()
	pipeline := writeFile(t, "wrong.yaml", `name: wrong
nodes:
  in:
    source: {topic: in, columns: {amount: int64}}
  large:
    from: in
    filter: amont > 5
  out:
    from: larg
    sink: {topic: out}
`)
	start(t, "check", pipeline).fails(2, "wrong.yaml:7", "amont", "wrong.yaml:9", `"larg"`)
}

func TestWrongCalls(t *testing.T) {
	t.Parallel()
	j := newJob(t)
	for line, phrase := range map[string]string{
		"chek":                                       "check",
		"check":                                      "needs PIPELINE",
		"check absent.yaml":                          "absent.yaml",
		"check JOB --loud":                           "--loud",
		"check JOB --log-level loud":                 "--log-level",
		"check JOB --log-format xml":                 "--log-format",
		"state":                                      "dump",
		"state dmp":                                  "dmp",
		"try JOB":                                    "--input entries=FILE",
		"try JOB --input entries=":                   "SOURCE=FILE",
		"try JOB --input entris=a.csv":               `"entries"`,
		"load JOB entries":                           "needs FILE",
		"load JOB entries a.csv --partitions 0":      "--partitions",
		"load JOB entries a.csv --topic other":       "does not read",
		"run JOB":                                    "--state is required",
		"run JOB --state gs://bucket/prefix":         "gs://",
		"run JOB --state DIR --brokers=":             "--brokers",
		"run JOB --state DIR --keep-epochs -1":       "negative",
		"run JOB --state DIR --commit-interval 5":    "--commit-interval",
		"restore JOB --state DIR":                    "--epoch",
		"state dump JOB entries --state DIR":         "balances",
		"state dump JOB balances --epoch -1":         "--epoch",
		"run JOB --state DIR --barrier-interval -1s": "--barrier-interval",
	} {
		t.Run(line, func(t *testing.T) {
			args := strings.Fields(line)
			for i, arg := range args {
				args[i] = strings.NewReplacer("JOB", j.pipeline, "DIR", j.state).Replace(arg)
			}
			call{env: []string{"VARVE_BROKERS=" + j.brokers()}}.start(t, args...).fails(2, phrase)
		})
	}
	require.NoDirExists(t, "gs:")
	require.NoDirExists(t, j.state)
}

func TestAnUnreachableBrokerIsNamed(t *testing.T) {
	t.Parallel()
	pipeline, address := localPipeline(t), closedAddress(t)
	for _, command := range []string{"run", "cut", "epochs"} {
		start(t, command, pipeline, "--brokers", address, "--state", t.TempDir()).fails(1, "no Kafka broker answers at "+address)
	}
	start(t, "load", pipeline, "entries", writeFile(t, "empty.csv", ""), "--brokers", address).fails(1, address)
}

func TestAMissingTopicOrFileIsNamed(t *testing.T) {
	t.Parallel()
	j := newJob(t)
	j.start("run").fails(1, j.input, "does not exist")
	start(t, "try", j.pipeline, "--input", "entries=absent.csv").fails(1, "absent.csv")
}

func TestEnvironmentVariables(t *testing.T) {
	t.Parallel()
	pipeline := localPipeline(t)
	asJSON := call{env: []string{"VARVE_JSON=true"}}
	require.Contains(t, asJSON.start(t, "check", pipeline).succeeds(), `"nodes":`)
	require.NotContains(t, asJSON.start(t, "check", pipeline, "--json=false").succeeds(), `"nodes":`)
	call{env: []string{"VARVE_PARTITIONS=many"}}.start(t, "try", pipeline).fails(2, "VARVE_PARTITIONS")
	require.Contains(t, start(t, "run", "--help").succeeds(), "VARVE_LOG_LEVEL for --log-level")
}
