package rel

import "github.com/varve-stream/varve/columnar"

// Type is how a value is held, and what PostgreSQL would take it for.
type Type struct {
	columnar.Type
	Form Form
}

// Form tells apart the types of PostgreSQL that are held alike. A list has that of its items.
type Form uint8

// The forms.
const (
	Plain Form = iota
	// Unknown is a quoted literal or NULL, until its place gives it a type. No column has it.
	Unknown
	// Numeric is an int64 or a float64 that PostgreSQL has as numeric, such as a sum of bigints or an average.
	Numeric
	Interval
	JSON
	JSONB
	// Integer is an int64 that PostgreSQL has in 32 bits, such as a small literal. Its sum is a bigint, and so divides as one.
	Integer
	// Local is a timestamp without time zone.
	Local
)

// Types that passes need.
var (
	BoolType = Type{Type: columnar.Type{Kind: columnar.Bool}}
	IntType  = Type{Type: columnar.Type{Kind: columnar.Int64}}
)
