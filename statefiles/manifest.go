// Package statefiles writes a job's state as tables that other programs open,
// and starts a new job from such tables.
//
// A folder has a file for each node, or for each of a node's named states. Where a
// node keeps more than it shows, as an average keeps a sum and a count, what it keeps is in stored/.
package statefiles

import (
	"cmp"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/varve-stream/varve/columnar"
	"github.com/varve-stream/varve/internal/base/text"
	"github.com/varve-stream/varve/internal/engine/catalog"
	"github.com/varve-stream/varve/internal/engine/plan"
	"github.com/varve-stream/varve/internal/engine/progress"
	"github.com/varve-stream/varve/internal/protocol"
)

const (
	manifestName    = "manifest.json"
	manifestVersion = 1
	// unfinishedName marks a folder whose export has not ended.
	unfinishedName = "UNFINISHED"
)

var partitionField = columnar.Field{Name: "__partition", Type: columnar.Type{Kind: columnar.Int32}}

// Table is one file of a folder.
type Table struct {
	Node string `json:"node"`
	// File is relative to the folder, and has forward slashes.
	File string `json:"file"`
	Rows int64  `json:"rows"`
}

// manifest says what an export's tables mean, and which input they are the result of.
type manifest struct {
	Version int    `json:"version"`
	Job     string `json:"job"`
	// Epoch is negative for the last commit.
	Epoch int64 `json:"epoch"`
	// InFlight says that rows between repartitions may be in no table.
	InFlight   bool                      `json:"in_flight,omitempty"`
	Topics     map[string]protocol.Topic `json:"topics"`
	Nodes      map[string]exportedNode   `json:"nodes"`
	Tables     []listedTable             `json:"tables"`
	Partitions []exportedPartition       `json:"partitions"`
}

type exportedNode struct {
	plan.Shape
	// Partitions is the number that its keys are placed over.
	Partitions int32 `json:"partitions"`
}

type exportedPartition struct {
	Offsets map[string]int64                 `json:"offsets"`
	Dormant map[string]protocol.DormantInput `json:"dormant,omitempty"`
	Clock   progress.Clock                   `json:"clock,omitzero"`
}

type listedTable struct {
	Table
	// Holds names the stored table that the file has the rows of. Without one, it is only for reading, and SHA256 shows an edit that would be lost.
	// With one, SHA256 is set if the rows must agree with another node's.
	Holds  string `json:"holds,omitempty"`
	SHA256 string `json:"sha256,omitempty"`
	// Columns leave out the partition. In a file that holds a table, the first KeyColumns tell its rows apart.
	Columns    []listedColumn `json:"columns"`
	KeyColumns int            `json:"key_columns"`

	// shows says that the rows are those of the shown table called name, and not of a stored one.
	shows bool
	name  string
}

type listedColumn struct {
	Name string `json:"name"`
	Type string `json:"type"`
}

// described gives an inner node's table its owner's name.
func (t listedTable) described() Table {
	t.Node = plan.OwnerOf(t.Node)
	return t.Table
}

func (t listedTable) schema() (schema columnar.Schema, err error) {
	for _, column := range t.Columns {
		parsed, err := columnar.ParseType(column.Type)
		if err != nil {
			return nil, fmt.Errorf("%s, column %q: %w", t.File, column.Name, err)
		}
		schema = append(schema, columnar.Field{Name: column.Name, Type: parsed})
	}
	if t.KeyColumns < 0 || t.KeyColumns > len(schema) || !filepath.IsLocal(t.File) {
		return nil, fmt.Errorf("what %s says of %s is damaged: export again", manifestName, t.File)
	}
	return schema, nil
}

// tablesOf lists the files of a node.
func tablesOf(c *catalog.Catalog, format string) (tables []listedTable) {
	add := func(file string, info catalog.TableInfo, shows bool) {
		if info.Name != "" {
			file += "." + escaped(info.Name)
		}
		t := listedTable{Table: Table{Node: c.Node, File: file + "." + format}, Holds: info.Holds, KeyColumns: len(info.Identity), shows: shows, name: info.Name}
		for _, f := range info.Columns {
			t.Columns = append(t.Columns, listedColumn{f.Name, f.Type.String()})
		}
		tables = append(tables, t)
	}
	c = cmp.Or(c.Result, c)
	shown := c.Shown
	if plan.OwnerOf(c.Name) != c.Name {
		shown = nil // an inner node has only copies and bookkeeping
	}
	for _, info := range shown {
		add(escaped(c.Name), info, true)
	}
	for _, info := range c.Stored {
		if !slices.ContainsFunc(shown, func(other catalog.TableInfo) bool { return other.Holds == info.Name }) {
			add("stored/"+strings.ReplaceAll(escaped(c.Node), escaped(":"), "."), info, false)
		}
	}
	return tables
}

func escaped(name string) string { return strings.ReplaceAll(url.QueryEscape(name), ".", "%2E") }

func readManifest(dir string) (m manifest, err error) {
	data, err := os.ReadFile(filepath.Join(dir, manifestName))
	if err != nil {
		return m, err
	}
	if err := json.Unmarshal([]byte(text.Decode(data)), &m); err != nil || m.Version < 1 {
		return m, fmt.Errorf("%s is damaged, or is not an export's: %w", manifestName, errors.Join(err, errors.New("export again")))
	}
	if m.Version > manifestVersion {
		return m, fmt.Errorf("the export has format %d, and this release reads up to %d: use a later one", m.Version, manifestVersion)
	}
	return m, nil
}

func digestOf(path string) (string, error) {
	file, err := os.Open(path)
	if err != nil {
		return "", err
	}
	defer file.Close()
	hash := sha256.New()
	_, err = io.Copy(hash, file)
	return hex.EncodeToString(hash.Sum(nil)), err
}
