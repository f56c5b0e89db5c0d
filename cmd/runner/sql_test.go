package main

import (
	"os/exec"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestTheSQLPage(t *testing.T) { runPage(t, "sql.md") }

func TestOnlyPackageSQLLinksTheParser(t *testing.T) {
	t.Parallel()
	const module = "github.com/varve-stream/varve/"
	listed, err := exec.CommandContext(t.Context(), "go", "list", "-f", `{{.ImportPath}} {{join .Deps " "}}`, module+"...").Output()
	require.NoError(t, err)
	var linking []string
	for line := range strings.Lines(string(listed)) {
		name, deps, _ := strings.Cut(strings.TrimPrefix(line, module), " ")
		isProduct := !strings.HasPrefix(name, "internal/") && !strings.HasPrefix(name, "examples/") && !strings.HasPrefix(name, "bench") && !strings.HasPrefix(name, "chaos")
		if isProduct && (strings.Contains(deps, "oliphant") || strings.Contains(deps, "internal/engine/sql")) {
			linking = append(linking, name)
		}
	}
	require.ElementsMatch(t, []string{"cmd/runner", "sql"}, linking)
	call{binary: "ownjob"}.start(t, "sql", "SELECT 1", "--state", t.TempDir()).fails(2, `import _ "`+module+`sql"`)
}

func TestCheckSaysHowAQuerysStateGrows(t *testing.T) {
	t.Parallel()
	queries := map[string]struct{ text, growth string }{
		"plain":    {"SELECT id FROM clicks WHERE id > 0", ""},
		"total":    {"SELECT count(*) FROM clicks", "bounded"},
		"hourly":   {"SELECT window_start, count(*) FROM tumble(clicks, INTERVAL '1 hour') GROUP BY 1", "bounded"},
		"near":     {"SELECT a.id FROM clicks a JOIN clicks b ON a.who = b.who AND b.at BETWEEN a.at AND a.at + INTERVAL '1 minute'", "bounded"},
		"first":    {"SELECT id FROM clicks ORDER BY id LIMIT 3", "bounded"},
		"each":     {"SELECT who, count(*) FROM clicks GROUP BY who", "keys"},
		"inverse":  {"SELECT 1 / count FROM each", "keys"},
		"previous": {"SELECT lag(id) OVER (PARTITION BY who ORDER BY at) FROM clicks", "keys"},
		"unique":   {"SELECT count(DISTINCT id) FROM clicks", "values"},
		"towns":    {"SELECT town, count(*) FROM users GROUP BY town", "tables"},
		"looked":   {"SELECT id, town FROM clicks JOIN lookup(users) u USING (who)", "tables"},
		"summed":   {"SELECT town, n FROM (SELECT who, count(*) AS n FROM clicks GROUP BY who) c JOIN users USING (who)", "keys tables"},
		"joined":   {"SELECT id, town FROM clicks JOIN users USING (who)", "unbounded"},
		"ranked":   {"SELECT rank() OVER (ORDER BY id) FROM clicks", "unbounded"},
		"busiest":  {"SELECT a.count FROM hourly a JOIN users ON who = count", "unbounded"},
	}
	text := `
name: job
nodes:
  clicks: {source: {topic: clicks, columns: {id: int64, who: int64, at: timestamp}, event_time: at}}
  users: {source: {topic: users, columns: {who: int64, town: string}, changes: upsert, primary_key: [who]}}
`
	for name, query := range queries {
		text += "  " + name + ":\n    sql: " + query.text + "\n"
	}
	pipeline := writeFile(t, "pipeline.yaml", text)
	type described struct {
		Nodes []struct {
			Name string
			Plan []struct{ Growth string }
		}
	}
	nodes := parseLines[described](t, start(t, "check", pipeline, "--json").succeeds())[0].Nodes
	require.Len(t, nodes, len(queries)+2)
	for _, n := range nodes {
		var growth string
		for _, step := range n.Plan {
			growth = strings.TrimSpace(growth + " " + step.Growth)
		}
		require.Equal(t, queries[n.Name].growth, growth, n.Name)
	}
	printed := start(t, "check", pipeline).succeeds()
	require.Regexp(t, `step :join-users: join \(of tables\) from clicks, users\n +repartitions +2 of its 2 inputs by clicks.who\n +keeps +EVERY ROW of clicks, for ever: UNBOUNDED`, printed)
	require.Contains(t, printed, "WARNING: the state of joined is unbounded, since it keeps every row of clicks.")
	require.Equal(t, 3, strings.Count(printed, "WARNING"))
}

func TestAQueryIsAnsweredOnceOverState(t *testing.T) {
	t.Parallel()
	j := newJob(t)
	j.cluster.CreateTopic(j.input, 3)
	j.cluster.ProduceTo(j.input, 0, `{"id":"ann","amount":5}`, `{"id":"=1+1","amount":-2}`, `{"amount":1}`)
	j.cluster.ProduceTo(j.input, 1, `{"id":"\u001b[2J\tx","amount":7}`, `{"id":"NULL","amount":0}`)
	j.start("run", "--stop-at-end").succeeds()
	j.start("pin", "before", "--epoch", "latest").succeeds()
	j.cluster.ProduceTo(j.input, 0, `{"id":"ann","amount":10}`)
	j.start("run", "--stop-at-end").succeeds()

	const all = "SELECT * FROM balances ORDER BY total DESC"
	for want, args := range map[string][]string{
		"id            total\nann           15\n\"\\x1b[2J\\tx\"  7\nNULL          1\n\"NULL\"        0\n=1+1          -2\n": {all},
		"id,total\n'=1+1,-2\n":           {all + " OFFSET 4", "--csv"},
		"{\"id\":\"ann\",\"total\":5}\n": {all + " LIMIT 1 OFFSET 1", "--json", "--epoch", "before"},
		"id\n(no rows)\n":                {"SELECT id FROM balances WHERE total > 100"},
		"id\nann\n=1+1\n":                {"SELECT id FROM balances WHERE total IN (-2, 15) ORDER BY -total"},
		"?column?,?column?_2\n1,a\n":     {"SELECT 1, 'a'", "--csv"},
		"id,gain\nann,10\n":              {`SELECT id, a.total - b.total AS gain FROM balances a JOIN "balances@before" b USING (id) WHERE a.total <> b.total`, "--csv"},
		"share\n60\n":                    {"SELECT 100 * count(*) FILTER (WHERE total > 0) / count(*) AS share FROM balances", "--csv"},
		"id,sum\nann,21\n":               {"SELECT id, sum(total) OVER (ORDER BY total) FROM balances ORDER BY 2 DESC LIMIT 1", "--csv"},
		"n\n3\n":                         {`SELECT a.total / coalesce(b.total, 0) AS n FROM balances a LEFT JOIN "balances@before" b USING (id) WHERE id = 'ann'`, "--csv"},
	} {
		require.Equal(t, want, j.start("sql", args...).succeeds())
	}
	offline := call{stdin: "-- no broker is asked\nSELECT sum(total) FROM balances;"}
	require.Equal(t, "sum\n21\n", offline.start(t, "sql", j.pipeline, "-", "--state", j.state, "--epoch", "latest").succeeds())
	require.JSONEq(t, "[]", j.start("leases", "--json").succeeds())

	j.start("sql", "SELECT id,\n  totl FROM balances").fails(2, "line 2, column 3", `"total"`)
	j.start("sql", "SELECT * FROM entries").fails(2, "line 1, column 15", "balances")
	j.start("sql", `SELECT * FROM "balances@nameless"`).fails(1, "nameless")
	j.start("sql", `SELECT * FROM "balances@12:00"`).fails(2, "an epoch's number or name")
	j.start("sql", `SELECT * FROM "balances@99"`).fails(1, "epoch 99")
	j.start("sql", "SELECT * FROM balances@1").fails(2, `"totals@41"`)
	j.start("sql", "SELECT (SELECT count(*) FROM balances a JOIN lookup(balances) b USING (total))").fails(2, "line 1, column", "no event time")
	j.start("sql", "SELECT 1 / total FROM balances").fails(1, "the query fails on", "by zero")
	j.start("sql", all, "--json", "--csv").fails(2, "not both")
}
