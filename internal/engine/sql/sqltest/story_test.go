//go:build peers

package sqltest

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"math/rand/v2"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/varve-stream/varve/internal/engine/plan"
	"github.com/varve-stream/varve/internal/state/pebblespill"
	"github.com/varve-stream/varve/internal/state/spill"
)

const (
	wide   = "id: int64, k: int64, n: int32, d: decimal(8,2), f: float64, s: string, dt: date, ts: timestamp, b: bool, tags: list<string>, ns: list<int64>, j: string"
	narrow = "id: int64, k: int32, n: int64, d: decimal(5,1), f: float64, s: string, dt: date, ts: timestamp, b: bool, tags: list<string>, ns: list<int64>, j: string"
)

// storyTables are small, and their values few, so that rows often match. In all but t3 and s2, id tells the rows apart.
var storyTables = []table{
	{name: "t1", columns: wide, key: []string{"id"}},
	{name: "t2", columns: narrow, key: []string{"id"}},
	{name: "t3", columns: wide, key: []string{"k", "id"}},
	{name: "s1", columns: wide},
	{name: "s2", columns: narrow},
	{name: "e1", columns: wide, eventTime: "ts"},
	{name: "e2", columns: narrow, eventTime: "ts"},
}

var (
	someTexts = []string{"a", "b", "ab", "", "B", "a b", " ab_", "é%", "ba"}
	someDates = []string{"2024-01-31", "2024-02-29", "2024-03-01", "2023-12-31", "1969-07-20"}
	someTimes = []string{"2024-01-31T00:00:00Z", "2024-02-29T23:59:59.5Z", "2024-03-01T00:00:00Z", "2024-03-01T10:30:00Z", "2024-03-31T01:15:07Z", "1969-07-20T20:17:40.25Z"}
	someJSON  = []string{`{"a": 1, "b": "x"}`, `{"a": 2, "c": [1, 2, {"a": null}]}`, `{"a": null, "b": "y"}`, `{}`, `[3, "a"]`}
)

// windowsFunction is tumble and hop, for PostgreSQL.
const windowsFunction = `CREATE FUNCTION %s.windows_of_%s(size interval, step interval) RETURNS TABLE (%s, window_start timestamptz, window_end timestamptz)
	LANGUAGE sql AS $$ SELECT e.*, start, start + size FROM %[1]s.%[2]s e, generate_series(date_bin(step, e.ts, 'epoch'), e.ts - size, -step) start WHERE e.ts < start + size $$;`

// story is rounds of changes to the tables. PostgreSQL has a schema for the end of each round.
type story struct {
	*oracle
	rounds [][]change
}

func roundSchema(round int) string { return fmt.Sprint("round", round) }

// newStory replaces the oracle's last. Its first round is empty, the second loads, the third changes, and the last mostly removes.
func newStory(o *oracle, seed uint64) *story {
	s, random := &story{oracle: o}, rand.New(rand.NewPCG(seed, 1))
	held := map[string]map[string][]byte{}
	for round, mix := range []struct{ updates, appends, removalsInTen int }{{}, {8, 4, 0}, {7, 2, 3}, {8, 2, 7}} {
		var changes []change
		schema := roundSchema(round)
		statements := fmt.Sprintf("DROP SCHEMA IF EXISTS %s CASCADE; CREATE SCHEMA %[1]s;", schema)
		for _, t := range storyTables {
			if round == 0 {
				held[t.name] = map[string][]byte{}
			}
			rows := held[t.name]
			if t.key == nil {
				changes = append(changes, appendRows(random, t, rows, mix.appends)...)
			} else {
				changes = append(changes, updateRows(random, t, rows, mix.updates, mix.removalsInTen)...)
			}
			if statements += t.definition(schema); t.eventTime != "" {
				statements += fmt.Sprintf(windowsFunction, schema, t.name, strings.Join(t.postgresColumns(), ", "))
			}
			for _, key := range slices.Sorted(maps.Keys(rows)) {
				statements += fmt.Sprintf("INSERT INTO %s.%s SELECT * FROM json_populate_record(null::%[1]s.%[2]s, $$%s$$);", schema, t.name, rows[key])
			}
		}
		o.run(statements)
		s.rounds = append(s.rounds, changes)
	}
	return s
}

func appendRows(random *rand.Rand, t table, rows map[string][]byte, count int) (changes []change) {
	for range count {
		values := randomRow(random, t)
		values["id"] = len(rows) + 1
		if t.eventTime != "" { // out of order by less than the lateness
			values[t.eventTime] = time.Date(2024, 3, 1, 0, 20*len(rows)+10*random.IntN(4), 0, 0, time.UTC)
		}
		text := asJSON(values)
		if t.name == "s2" && len(rows) > 0 && random.IntN(3) == 0 {
			text = rows[fmt.Sprint(random.IntN(len(rows)))]
		}
		rows[fmt.Sprint(len(rows))] = text
		changes = append(changes, change{table: t.name, row: text})
	}
	return changes
}

func updateRows(random *rand.Rand, t table, rows map[string][]byte, count, removalsInTen int) (changes []change) {
	for range count {
		values, key := randomRow(random, t), map[string]any{}
		for _, name := range t.key {
			key[name] = random.IntN(map[int]int{1: 8, 2: 3}[len(t.key)])
		}
		c := change{table: t.name, key: asJSON(key)}
		if old := rows[string(c.key)]; old != nil && random.IntN(2) == 0 { // as most real updates do, change one column
			name := pick(random, t.schema().Names()...)
			value := values[name]
			_ = decode(old, &values) // asJSON made it
			values[name] = value
		}
		maps.Copy(values, key)
		if delete(rows, string(c.key)); random.IntN(10) >= removalsInTen {
			c.row = asJSON(values)
			rows[string(c.key)] = c.row
		}
		changes = append(changes, c)
	}
	return changes
}

// randomRow has floats whose sums and products are exact, so that the order of a sum does not matter.
func randomRow(random *rand.Rand, t table) map[string]any {
	values := map[string]any{
		"k": random.IntN(4), "n": random.IntN(10) - 3, "f": float64(random.IntN(17)-6) / 4, "b": random.IntN(2) == 0,
		"d": pick(random, 0, 1, 2, 0.1, 0.2, 0.3, 1.5, -2.5, 10.7), "s": pick(random, someTexts...), "j": pick(random, someJSON...),
		"dt": pick(random, someDates...), "ts": pick(random, someTimes...),
		"tags": pick(random, []any{}, []any{"a"}, []any{"a", "b", "a"}, []any{nil, "ab"}), "ns": pick(random, []any{}, []any{2}, []any{1, 1, 3}, []any{0, nil}),
	}
	if t.columns == wide && random.IntN(3) == 0 {
		values["d"] = pick(random, 0.25, -0.05, 99.99)
	}
	if random.IntN(12) == 0 {
		values["f"] = pick(random, "NaN", "Infinity", "-Infinity", "-0")
	}
	for _, name := range t.schema().Names() {
		if random.IntN(6) == 0 {
			values[name] = nil
		}
	}
	return values
}

func pick[T any](random *rand.Rand, choices ...T) T { return choices[random.IntN(len(choices))] }

func asJSON(value any) []byte {
	text, _ := json.Marshal(value) // they are plain values
	return text
}

// dialects matches {{ours}{PostgreSQL's}}, for what the two spell differently.
var dialects = regexp.MustCompile(`(?s)\{\{(.*?)\}\{(.*?)\}\}`)

// trial is what came of one query.
type trial struct {
	query string
	plan  *plan.Plan
	// want has PostgreSQL's answer after each round, up to the one at which it gave noAnswer.
	want     [][]row
	noAnswer error
	// err is a refusal or a fault.
	err error
}

func (t trial) isRefused() bool { return errors.As(t.err, new(refusal)) }

func (t trial) isFault() bool { return t.err != nil && !t.isRefused() }

func (t trial) hasRows() bool { return len(slices.Concat(t.want[1:]...)) > 0 }

// try runs a query through the rounds that PostgreSQL can answer.
func (s *story) try(query string, seed uint64) trial { return s.attempt(s.prepare(query), seed) }

func (s *story) prepare(query string) (t trial) {
	t.query = dialects.ReplaceAllString(query, "$1")
	for round := range s.rounds {
		rows, err := s.ask(roundSchema(round), dialects.ReplaceAllString(query, "$2"))
		if t.noAnswer = err; err != nil {
			break
		}
		t.want = append(t.want, rows)
	}
	return t
}

func (s *story) attempt(t trial, seed uint64) trial {
	if t.plan, t.err = compile(storyTables, t.query); t.err == nil {
		t.err = s.play(t.plan, seed, t.want)
	}
	return t
}

// play compares after each round. A job that waits for event time has its whole answer only after the drain.
func (s *story) play(compiled *plan.Plan, seed uint64, want [][]row) error {
	ctx, cancel := context.WithTimeout(s.t.Context(), time.Minute)
	defer cancel()
	how := setting{partitions: 2 + int(seed%2), seed: seed}
	if seed%7 == 1 {
		how.step = time.Nanosecond
	}
	if seed%11 == 1 {
		dir := s.t.TempDir()
		disk, err := pebblespill.Open(dir, 1<<20, nil)
		if err != nil {
			return err
		}
		defer disk.Close()
		how.budget = &spill.Budget{Limit: 1, Dir: dir, NewStore: func() spill.Store { return disk.NewStore() }}
	}
	return runJob(ctx, compiled, how, func(j *job) error {
		for round, rows := range want {
			j.send(s.rounds[round])
			isLast := round == len(want)-1
			steps := []func() error{func() error { return j.stumble(6) }, j.settle}
			if isLast || j.random.IntN(4) == 0 {
				steps = append(steps, func() error { return j.cut(isLast) })
			}
			if isLast || !compiled.UsesTime() {
				steps = append(steps, func() error { return j.check(rows) })
			}
			for _, step := range steps {
				if err := step(); err != nil {
					return fmt.Errorf("in round %d: %w", round, err)
				}
			}
		}
		return nil
	})
}

// String lists the changes.
func (s *story) String() string {
	var text strings.Builder
	for round, changes := range s.rounds {
		for _, c := range changes {
			fmt.Fprintf(&text, "round %d: %s %s %s\n", round, c.table, c.key, c.row)
		}
	}
	return text.String()
}
