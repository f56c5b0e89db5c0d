package scalar

import (
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/varve-stream/varve/internal/base/suggest"
	"github.com/varve-stream/varve/internal/engine/sql/rel"
)

var (
	clockNames = strings.Fields("now current_date current_time current_timestamp localtime localtimestamp clock_timestamp statement_timestamp transaction_timestamp timeofday")
	diceNames  = strings.Fields("random random_normal setseed gen_random_uuid uuid_generate_v4 nextval")
	// elsewhere says what to write for functions that users know from other dialects.
	elsewhere = map[string]string{
		"ifnull": "coalesce(a, b)", "nvl": "coalesce(a, b)", "if": "CASE WHEN c THEN a ELSE b END", "iif": "CASE WHEN c THEN a ELSE b END",
		"len": "length(s)", "year": "extract(year FROM t)", "month": "extract(month FROM t)", "day": "extract(day FROM t)", "hour": "extract(hour FROM t)",
		"datediff": "b - a", "timestampdiff": "extract(epoch FROM b - a)", "date_add": "t + INTERVAL '1 day'", "date_format": "to_char(t, 'YYYY-MM-DD')",
		"strftime": "to_char(t, 'YYYY-MM-DD')", "from_unixtime": "to_timestamp(seconds)", "unix_timestamp": "extract(epoch FROM t)",
		"json_value": "j::jsonb ->> 'key'", "json_extract": "j::jsonb -> 'key'", "median": "percentile_cont(0.5) WITHIN GROUP (ORDER BY x)",
	}
	identifier = regexp.MustCompile(`^[a-z_][a-z0-9_]*$`)
)

// unsuited says why no signature takes a call.
func unsuited(name string, args []*rel.Expr) error {
	types := rel.Map(args, func(arg *rel.Expr) string { return typeName(arg.Type) })
	switch {
	case slices.Contains(clockNames, name):
		return fmt.Errorf("%s is not supported, because a result must not depend on when it is computed: use a timestamp column", name)
	case slices.Contains(diceNames, name):
		return fmt.Errorf("%s is not supported, because a row must give the same result each time: derive the value from a key, as with md5", name)
	case IsAggregate(name):
		return fmt.Errorf("%s is an aggregate function, and cannot be used here", name)
	case !identifier.MatchString(name) && len(args) == 2:
		return fmt.Errorf("there is no operator %s %s %s: cast one side, as in x::bigint or x::jsonb", types[0], name, types[1])
	case !identifier.MatchString(name):
		return fmt.Errorf("there is no operator %s %s: cast its operand", name, strings.Join(types, ", "))
	case elsewhere[name] != "":
		return fmt.Errorf("unknown function %q: write %s", name, elsewhere[name])
	case builtin[name] == nil:
		known := slices.Concat(slices.Collect(maps.Keys(builtin)), slices.Collect(maps.Keys(aggregates)), registeredNames())
		known = slices.DeleteFunc(known, func(n string) bool { return !identifier.MatchString(n) })
		fix := suggest.Among(name, slices.Sorted(slices.Values(known)))
		if !strings.HasSuffix(fix, "?") { // All of them are too many to list.
			fix = "docs/sql.md lists the functions, and a Go program can register more"
		}
		return fmt.Errorf("unknown function %q: %s", name, fix)
	}
	usages := rel.Map(builtin[name], func(o overload) string {
		return name + "(" + strings.Join(rel.Map(o.params, func(c class) string { return string(c) }), ", ") + map[bool]string{true: "..."}[o.repeats] + ")"
	})
	return fmt.Errorf("cannot call %s(%s): write %s", name, strings.Join(types, ", "), strings.Join(usages, " or "))
}
