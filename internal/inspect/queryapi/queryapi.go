// Package queryapi holds the HTTP bodies that the server and the client share.
package queryapi

import (
	"encoding/json"

	"github.com/varve-stream/varve/barrier"
	"github.com/varve-stream/varve/columnar"
)

// MaxKeys is the most keys in one request.
const MaxKeys = 1000

// JobHeader names the job that a request is for, since an address in a cached route can pass to another.
const JobHeader = "Varve-Job"

// Keys is the body of a request for many keys. Each has a value for every column.
type Keys struct {
	Keys [][]any `json:"keys"`
}

// Position is what an answer says beside its rows.
type Position struct {
	Offsets  barrier.Offsets `json:"offsets"`
	Timeline int64           `json:"timeline"`
	Epoch    *int64          `json:"epoch,omitempty"`
	// Undone says whether a restore went back past the epoch. A member that is out of the group does not know.
	Undone *bool `json:"undone,omitempty"`
	// Missing are the places, among the keys asked for, of those without a row.
	Missing []int `json:"missing,omitempty"`
	// Next is the cursor of a scan's next page.
	Next string `json:"next,omitempty"`
}

// Answer is the body of an answer, or of a refusal.
type Answer struct {
	Rows []json.RawMessage `json:"rows"`
	Position
	Error string `json:"error,omitempty"`
}

// Routes says where to ask.
type Routes struct {
	Job     string   `json:"job"`
	Members []Member `json:"members"`
	// Nodes has the queryable ones.
	Nodes map[string]Placement `json:"nodes"`
}

// Member is a member that answers queries.
type Member struct {
	URL        string  `json:"url"`
	Partitions []int32 `json:"partitions"`
}

// Placement gives a key's likeliest partition, as catalog.Placement does.
type Placement struct {
	Key        []Column `json:"key"`
	By         []int    `json:"by"`
	Hashed     bool     `json:"hashed"`
	Partitions int32    `json:"partitions"`
}

// Column is a column's name and type.
type Column struct {
	Name string `json:"name"`
	Type string `json:"type"`
}

// ColumnsOf spells a schema. It never returns nil, which JSON would show as null.
func ColumnsOf(schema columnar.Schema) []Column {
	columns := make([]Column, len(schema))
	for i, f := range schema {
		columns[i] = Column{f.Name, f.Type.String()}
	}
	return columns
}
