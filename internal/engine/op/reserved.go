package op

import (
	"slices"
	"strings"

	"github.com/varve-stream/varve/columnar"
)

// storedNames stand beside the user's columns in state, in its dumps and in repartitions, and are found by name.
// A chunk's __deleted is not among them, since it is found by its place.
var storedNames = []string{
	"__appended", "__at", "__cleared", "__end", "__entry", "__first", "__flag", "__gave", "__gives", "__kept", "__last", "__of", "__part", "__removed", "__row", "__rows", "__sent", "__shown_end", "__shown_start",
	"__source", "__source_offset", "__start", "__state", "__tag", "__timer", "__touched", "__value", "__wall_clock", "__weight", "__written",
}

var valueSuffixes = []string{"__count", OrderColumn, "__operand", "__squares", "__weights"}

// IsReserved reports whether a name is one that Varve gives to a column of its own.
func IsReserved(name string) bool {
	// An aggregate keeps columns such as __NAME__count beside some values.
	rest, isOurs := strings.CutPrefix(name, "__")
	isBesideValue := isOurs && slices.ContainsFunc(valueSuffixes, func(suffix string) bool { return strings.HasSuffix(rest, suffix) })
	isHiddenKey := strings.HasPrefix(name, KeyColumn+"_")
	return isBesideValue || isHiddenKey || IsHidden(columnar.Field{Name: name}) || slices.Contains(storedNames, name)
}

// CheckColumnName reports a name that a user's column cannot have.
func CheckColumnName(name string, report Reporter) {
	switch {
	case name == "":
		report.Errorf("a column needs a name")
	case IsReserved(name):
		report.Errorf("%q cannot name a column, since Varve has one of its own by that name: choose another, or leave it out", name)
	}
}
