package main

import (
	"bufio"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/varve-stream/varve/internal/testrig/kafkatest"
)

var loopbackURL = regexp.MustCompile(`http://127\.0\.0\.1:\d+`)

func fetch(t *testing.T, url, token string) (status int, body string) {
	t.Helper()
	request, err := http.NewRequestWithContext(t.Context(), http.MethodGet, url, nil)
	require.NoError(t, err)
	request.Header.Set("Authorization", "Bearer "+token)
	response, err := http.DefaultClient.Do(request)
	require.NoError(t, err)
	defer response.Body.Close()
	text, err := io.ReadAll(response.Body)
	require.NoError(t, err)
	return response.StatusCode, string(text)
}

func TestStateIsReadAtEpochsAndTimesWithNoMemberRunning(t *testing.T) {
	t.Parallel()
	j := newJob(t)
	j.deposit(1)
	j.start("run", "--stop-at-end").succeeds()
	first := strings.TrimSpace(j.start("cut").succeeds())
	j.deposit(2)
	between := time.Now()
	at := between.Format(time.RFC3339Nano)
	kafkatest.Eventually(t, "the clock moves on", func() bool { return time.Since(between) > 2*time.Millisecond })
	j.loadFile(writeFile(t, "more.csv", "id,amount\naccount-0,10\nnew,5\n")).succeeds()
	j.start("run", "--stop-at-end").succeeds()

	require.JSONEq(t, `{"id":"account-0","total":13}`, j.start("state get", "balances", "account-0").succeeds())
	require.JSONEq(t, `{"id":"account-0","total":1}`, j.start("state get", "balances", "account-0", "--epoch", first).succeeds())
	require.Equal(t, everyAccountAt(3), j.dump("--at", at))
	offline := func(command string, args ...string) *process {
		return start(t, append([]string{"state", command, j.pipeline, "--state", j.state, "--brokers", "127.0.0.1:1"}, args...)...)
	}
	require.JSONEq(t, `{"id":"new","total":5}`, offline("get", "balances", "new", "--epoch", "latest").succeeds())
	offline("get", "balances", "new", "--epoch", first).fails(1, "no such key")
	require.Equal(t, accounts, strings.Count(offline("diff", "balances", "--from", first, "--to", "latest").succeeds(), `"changed"`))
	require.ElementsMatch(t, []string{
		`{"change":"changed","before":{"id":"account-0","total":3},"after":{"id":"account-0","total":13}}`,
		`{"change":"added","before":null,"after":{"id":"new","total":5}}`,
	}, strings.Fields(j.start("state diff", "balances", "--from", at).succeeds()))
	require.Contains(t, j.start("state diff", "balances", "--from", "latest", "--to", first).succeeds(), `{"change":"removed","before":{"id":"new","total":5},"after":null}`)

	j.start("state get", "balances").fails(2, "id: string")
	j.start("state get", "balances", "a", "b").fails(2, "give one key")
	j.start("state diff", "balances").fails(2, "--from")
	j.start("state dump", "balances", "--at", "yesterday").fails(2, "zone")
	j.start("state dump", "balances", "--at", at, "--epoch", first).fails(2, "not both")
	j.start("state export", t.TempDir(), "--format", "xlsx").fails(2, "parquet")

	require.Contains(t, j.start("restore", "--at", at).succeeds(), "by a replay from epoch "+first)
	require.Equal(t, everyAccountAt(3), j.dump())
	require.Regexp(t, `(?s)timeline 1\. Members: 0.*LAG`, j.start("status").succeeds())
	var lag int64
	for _, p := range parseLines[struct {
		Partitions []struct{ Lag map[string]int64 }
	}](t, j.start("status", "--json").succeeds())[0].Partitions {
		lag += p.Lag[j.input]
	}
	require.EqualValues(t, 2, lag)
}

func TestAnExportStartsANewJob(t *testing.T) {
	t.Parallel()
	j, dir := newJob(t), filepath.Join(t.TempDir(), "export")
	j.deposit(2)
	j.start("run", "--stop-at-end").succeeds()
	require.Regexp(t, `balances +balances.parquet +10`, j.start("state export", dir).succeeds())
	j.start("state import", dir).fails(1, "has run before")

	j.state, j.pipeline = filepath.Join(t.TempDir(), "state"), writeFile(t, "pipeline.yaml", fmt.Sprintf(ledgerPipeline, j.cluster.Name("second"), j.input, j.balance))
	require.Contains(t, j.start("state import", dir, "--start-at", "earliest").succeeds(), "where the export stopped")
	require.Equal(t, everyAccountAt(2), j.dump())
	j.deposit(1)
	j.start("run", "--stop-at-end").succeeds()
	require.Equal(t, everyAccountAt(3), j.dump())
}

func TestRunAnswersHTTPOnlyAsItIsTold(t *testing.T) {
	t.Parallel()
	j := newJob(t)
	j.deposit(2)
	j.start("run", "--http", "0.0.0.0:0").fails(2, "not on loopback", "--http-token-file")
	j.start("run", "--pprof").fails(2, "needs --http")
	j.start("run", "--http", "0", "--http-cert", "x").fails(2, "--http-key")

	member := j.start("run", "--http", "0", "--http-token-file", writeFile(t, "token", "sesame\r\n"))
	member.await(&member.stderr, "answering HTTP")
	url := loopbackURL.FindString(member.stderr.String())
	kafkatest.Eventually(t, "the balance is committed", func() bool {
		_, body := fetch(t, url+"/v1/state/balances?key=account-3", "sesame")
		return strings.Contains(body, `"rows":[{"id":"account-3","total":2}]`)
	})
	status, _ := fetch(t, url+"/v1/status", "guess")
	require.Equal(t, http.StatusUnauthorized, status)
	require.Contains(t, j.start("status").succeeds(), url)
	member.signal(syscall.SIGTERM).exits(0)
}

func TestAMemberThatWasFrozenDoesNotAnswerForWhatItLost(t *testing.T) {
	t.Parallel()
	j := newJob(t)
	j.deposit(1)
	serve := func() (*process, string) {
		member := j.start("run", "--http", "0", "--session-timeout", "2s")
		member.await(&member.stderr, "answering HTTP")
		return member, loopbackURL.FindString(member.stderr.String())
	}
	awaitKey := func(url, key string) {
		kafkatest.Eventually(t, key+" is committed", func() bool {
			status, _ := fetch(t, url+"/v1/state/balances?key="+key, "")
			return status == http.StatusOK
		})
	}
	frozen, url := serve()
	awaitKey(url, "account-0")
	// The requests wait on open connections, so that they are read before anything from the brokers.
	var waiting []*bufio.ReadWriter
	ask := func(conn *bufio.ReadWriter) {
		_, _ = conn.WriteString("GET /v1/state/balances?key=new HTTP/1.1\r\nHost: localhost\r\n\r\n")
		require.NoError(t, conn.Flush())
	}
	answer := func(conn *bufio.ReadWriter) int {
		response, err := http.ReadResponse(conn.Reader, nil)
		require.NoError(t, err)
		require.NoError(t, response.Body.Close())
		return response.StatusCode
	}
	for range 8 {
		conn, err := new(net.Dialer).DialContext(t.Context(), "tcp", strings.TrimPrefix(url, "http://"))
		require.NoError(t, err)
		t.Cleanup(func() { _ = conn.Close() })
		waiting = append(waiting, bufio.NewReadWriter(bufio.NewReader(conn), bufio.NewWriter(conn)))
		ask(waiting[len(waiting)-1])
		answer(waiting[len(waiting)-1])
	}
	frozen.signal(syscall.SIGSTOP)
	j.loadFile(writeFile(t, "new.csv", "id,amount\nnew,5\n")).succeeds()
	_, other := serve()
	awaitKey(other, "new")
	for _, conn := range waiting {
		ask(conn)
	}
	frozen.signal(syscall.SIGCONT)
	for _, conn := range waiting {
		require.Contains(t, []int{http.StatusOK, http.StatusServiceUnavailable}, answer(conn))
	}
}

func TestTheDemoCanStayUp(t *testing.T) {
	t.Parallel()
	demo := start(t, "demo", "--stay")
	demo.await(&demo.stdout, "Ctrl-C")
	status, body := fetch(t, loopbackURL.FindString(demo.stdout.String())+"/v1/state/airlines", "")
	require.Equal(t, http.StatusOK, status)
	require.Contains(t, body, `"carrier":"UA"`)
	demo.signal(os.Interrupt).exits(0)
}
