package op

import (
	"github.com/varve-stream/varve/columnar"
	"github.com/varve-stream/varve/internal/scope"
	"github.com/varve-stream/varve/internal/state/keyed"
)

// State declares what a node stores. Its operator is Stateful, and makes its tables in Open.
type State struct {
	// Key is what its rows are looked up, paged and moved by. Each keyed table has these columns.
	Key columnar.Schema
	// Parts spell what the state means. They are stored beside it, and state loads only into a node whose parts fit.
	Parts map[string]string
	// PartsAfter, if not nil, gives the parts that it can take over, given those that were stored.
	PartsAfter func(stored map[string]string) map[string]string
	// Window is not nil if its rows belong to windows.
	Window *Window
	// Unkeyed says that none of it belongs to a key, and Opaque that only the operator can tell what does.
	Unkeyed, Opaque bool
	// Mirrors says that it follows a table's rows, and is right only if it has been given all of them.
	Mirrors bool
	// SomePrivate says that its author has made one of its named states private.
	SomePrivate bool
	// TakesStream says that its second input is a stream that is a Table.
	TakesStream bool
	// KeepsStream, unless nil, reports whether state with some parts needs all of that stream. Otherwise any does.
	KeepsStream func(parts map[string]string) bool
	// Withholds says that it may hold output which has yet to be sent.
	Withholds bool
	// Sweeps says that it drops the rows of its input's closed windows, with a Sweeper.
	Sweeps bool

	// Identity is not nil if it shows its output rows, rather than its tables. It names the columns that tell those apart.
	Identity []string
	// Direct says that its first table gives those rows with no index.
	Direct bool
	// Labelled says that its tables are shown by name, even if it has only one.
	Labelled bool
	// Traits is nil if all its tables are ordinary.
	Traits func(table string) TableTraits
}

// TableTraits say how a table differs from an ordinary one.
type TableTraits struct {
	// Unkeyed says that its rows belong to the partition, and Replicated that every partition has the same.
	Unkeyed, Replicated bool
	// Broadcast says that every partition builds its own copy of the rows.
	Broadcast bool
	// Private keeps it from queries, and Internal from those that do not name it.
	Private, Internal bool
	// External says that its rows are only on their way to a table outside the job.
	External bool
}

// Table returns a table's traits.
func (s *State) Table(name string) TableTraits {
	if s.Traits == nil {
		return TableTraits{}
	}
	return s.Traits(name)
}

// OwnerIn returns the columns by which a table's rows are found.
func (s *State) OwnerIn(table string) []string {
	if s.Table(table).Unkeyed {
		return []string{}
	}
	return s.Key.Names()
}

// Parts whose names start so may be added, and fields may also be removed. The words are stored.
const (
	StatePart = "state "
	ValuePart = "value "
	FieldPart = "field "
	// TotalField begins the name of each stored field of a user's total by window.
	TotalField = "total."
)

// SerialSchema is the key of a table whose rows a partition numbers as they come. A rescale numbers them again.
var SerialSchema = columnar.Schema{{Name: "__row", Type: Int64Type}}

// The clocks of keyed.Dues: the one that a node fires by, and the wall clock where that is another.
const (
	FireClock = int(scope.EventClock)
	WallClock = int(scope.WallClock)
)

// FiresAt gives the dues of a row that waits for the clock that its node fires by.
func FiresAt(at int64) keyed.Dues { return keyed.Dues{FireClock: at, WallClock: keyed.Never} }

// Stateful is the operator of a node with State. It may keep more about its rows than its tables store.
type Stateful interface {
	// Index takes note of rows that have come from a store or from local disk, with all others of their keys.
	Index(rows func(*keyed.Table) []int32)
	// Forget drops every row id that the operator holds.
	Forget()
	// Dues returns what gives the times by which a table's rows must be in memory, or nil if they have none.
	Dues(*keyed.Table) func(id int32) keyed.Dues
}

// Unindexed is embedded by a Stateful operator that keeps nothing beside its tables, and waits for no time.
type Unindexed struct{}

// Index does nothing.
func (Unindexed) Index(func(*keyed.Table) []int32) {}

// Forget does nothing.
func (Unindexed) Forget() {}

// Dues returns nil.
func (Unindexed) Dues(*keyed.Table) func(int32) keyed.Dues { return nil }

// Shower is the operator of a node whose State has an Identity.
type Shower interface {
	Show(each func(*columnar.Batch) error) error
}

// Loader is an operator with work to do once its tables are loaded.
type Loader interface{ Loaded() error }

// Scoped is an operator that holds a user's state.
type Scoped interface{ UserState() *scope.Scope }
