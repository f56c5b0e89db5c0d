package statefiles

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"

	"github.com/varve-stream/varve/internal/engine/catalog"
	"github.com/varve-stream/varve/internal/engine/plan"
	"github.com/varve-stream/varve/internal/files/tablefile"
	"github.com/varve-stream/varve/internal/job"
	"github.com/varve-stream/varve/internal/job/admin"
	"github.com/varve-stream/varve/internal/protocol"
	"github.com/varve-stream/varve/internal/protocol/backend"
	"github.com/varve-stream/varve/internal/protocol/commit"
	"github.com/varve-stream/varve/runner"
	"github.com/varve-stream/varve/statestore"
)

// ImportOptions change how tables are imported.
type ImportOptions struct {
	// IgnoreOffsets begins the inputs at the runner's Config.StartAt, and not where the export
	// stopped. Tables without a manifest need it, and so do inputs other than the exported job's.
	IgnoreOffsets bool
	// Partitioner places the rows that have no __partition, where a producer placed the keys: murmur2
	// as Java and franz-go do, crc32 as librdkafka does, or fnv1a as Sarama does. The Kafka key must be the key's text.
	Partitioner string
}

// Imported describes a finished import.
type Imported struct {
	// Epoch is the new job's first, which holds the imported state.
	Epoch  int64   `json:"epoch"`
	Tables []Table `json:"tables"`
}

const sayWhereToBegin = "pass --ignore-offsets, and --start-at with the first record that the tables do not count (IgnoreOffsets and Config.StartAt in Go)"

// Import gives a job that has never run the state in a folder, whole or not at all. The folder is an export,
// perhaps edited, or tables that are named and laid out as an export's. The state is built in this process's memory.
func Import(ctx context.Context, group *runner.GroupRunner, dir string, options ImportOptions) (done Imported, err error) {
	if group == nil {
		return done, errors.New("an import needs a runner: make one with runner.NewGroupRunner")
	}
	inside := admin.Admin{Runner: job.Of(group)}
	in := importer{dir: dir, plan: inside.Plan, ImportOptions: options}
	if options.Partitioner != "" && !slices.Contains(catalog.Partitioners, options.Partitioner) {
		return done, fmt.Errorf("the partitioner is one of %q, not %q", catalog.Partitioners, options.Partitioner)
	}
	if err := in.survey(); err != nil {
		return done, fmt.Errorf("%s cannot be imported: %w", dir, err)
	}
	done.Epoch, err = inside.Import(ctx, func(job *commit.Job) (state []backend.Stored, err error) {
		if state, err = in.headers(job); err == nil {
			done.Tables, err = in.fill(ctx, job, state)
		}
		if err != nil {
			return nil, fmt.Errorf("%s cannot be imported: %w", dir, err)
		}
		return state, nil
	})
	return done, err
}

type importer struct {
	ImportOptions
	dir      string
	plan     *plan.Plan
	manifest manifest
	shapes   map[string]plan.Shape
	// claims gives the node that takes over each exported one.
	claims map[string]string
}

// survey makes every check that needs no broker.
func (in *importer) survey() (err error) {
	if _, err := os.Stat(filepath.Join(in.dir, unfinishedName)); err == nil {
		return errors.New("its export did not finish: export again")
	}
	if in.manifest, err = readManifest(in.dir); errors.Is(err, fs.ErrNotExist) {
		err = in.listTables()
	}
	if err != nil {
		return err
	}
	if in.manifest.InFlight {
		return errors.New("it is the last commit of a job with repartitions, so rows in flight may be in no table: export an epoch")
	}
	in.shapes = map[string]plan.Shape{}
	own := in.plan.Shapes()
	for name, node := range in.manifest.Nodes {
		// Another input may place keys as the old one did, but a repartition does not.
		if taker, ok := own[name]; ok && in.IgnoreOffsets && node.LivesIn("", true) == taker.LivesIn("", true) {
			node.Topics = taker.Topics
		}
		in.shapes[name] = node.Shape
	}
	if in.claims, err = in.plan.Claims(in.shapes); err != nil {
		return err
	}
	for _, table := range in.manifest.Tables {
		if table.Holds != "" && table.SHA256 == "" || in.claims[table.Node] == "" {
			continue
		}
		switch digest, err := digestOf(filepath.Join(in.dir, table.File)); {
		case errors.Is(err, fs.ErrNotExist) || digest == table.SHA256:
		case table.Holds != "":
			return fmt.Errorf("%s has been changed, and other nodes' state would no longer agree with it: "+
				"import only the files of the first tables, without %s, and the nodes after them are filled from those", table.File, manifestName)
		default:
			return fmt.Errorf("%s has been changed, and is only for reading: make the change to node %q's tables in stored/, and delete that file", table.File, table.Node)
		}
	}
	return nil
}

// listTables stands in for the manifest of tables that somebody made.
func (in *importer) listTables() error {
	catalogs, err := in.plan.Catalogs()
	if err != nil {
		return err
	}
	known, expected := map[string]listedTable{}, []string{}
	for _, c := range catalogs {
		for _, format := range tablefile.Formats {
			for _, table := range tablesOf(c, format) {
				known[table.File] = table
				if table.Holds != "" && format == "csv" && !in.plan.FollowsTable(c.Node) {
					expected = append(expected, table.File)
				}
			}
		}
	}
	in.manifest = manifest{Nodes: map[string]exportedNode{}}
	err = fs.WalkDir(os.DirFS(in.dir), ".", func(file string, entry fs.DirEntry, err error) error {
		switch table, ok := known[file]; {
		case err != nil || entry.IsDir() || entry.Name()[0] == '.':
			return err
		case !ok:
			return fmt.Errorf("it has no %s, and %s is no table of this job: those are %q, in any format", manifestName, file, expected)
		case in.plan.FollowsTable(table.Node):
			return fmt.Errorf("node %q is filled from the tables before it: delete %s", plan.OwnerOf(table.Node), file)
		case table.Holds == "":
			return fmt.Errorf("node %q keeps more than %s shows: give its tables in stored/, as an export lays them out, and delete that file", table.Node, file)
		case slices.ContainsFunc(in.manifest.Tables, func(t listedTable) bool { return t.Node == table.Node && t.Holds == table.Holds }):
			return fmt.Errorf("it has %s in two formats: delete one", file)
		default:
			in.manifest.Tables, in.manifest.Nodes[table.Node] = append(in.manifest.Tables, table), exportedNode{Shape: in.plan.Shapes()[table.Node]}
			return nil
		}
	})
	switch {
	case err != nil:
		return err
	case len(in.manifest.Tables) == 0:
		return fmt.Errorf("it has no tables: this job's are %q, in any format", expected)
	case !in.IgnoreOffsets:
		return fmt.Errorf("without %s, nothing says which records its tables count already: %s", manifestName, sayWhereToBegin)
	}
	return nil
}

// headers says, for each of the new job's partitions, where it stands.
func (in *importer) headers(job *commit.Job) ([]backend.Stored, error) {
	m := in.manifest
	for name, owner := range in.claims {
		c, err := in.plan.Catalog(owner)
		if err != nil {
			return nil, err
		}
		if was, is := m.Nodes[name].Partitions, job.Topics[c.Topic].Partitions; was != 0 && was != is {
			return nil, fmt.Errorf("the keys of node %q were placed over %d partitions, and topic %q has %d", name, was, c.Topic, is)
		}
	}
	if m.Version > 0 && len(m.Partitions) != int(protocol.Partitions(m.Topics)) {
		return nil, fmt.Errorf("%s does not say where every partition stood: export again", manifestName)
	}
	state := make([]backend.Stored, job.Partitions())
	for partition := range state {
		h := job.NewHeader(int32(partition))
		h.Nodes = in.shapes
		if partition < len(m.Partitions) {
			from := m.Partitions[partition]
			h.Clock = from.Clock.MovedTo(m.Job, in.plan.Name)
			if !in.IgnoreOffsets {
				h.Offsets, h.Dormant = maps.Collect(maps.All(from.Offsets)), maps.Collect(maps.All(from.Dormant))
			}
		}
		for topic, now := range job.Sources() {
			// A partition that an input has gained since the export is read whole.
			if was := m.Topics[topic].Partitions; !in.IgnoreOffsets && was > 0 && h.Partition >= was && h.Partition < now.Partitions {
				h.Offsets[topic] = 0
			}
		}
		for topic, offset := range h.Offsets {
			if now, isRead := job.Topics[topic]; isRead && now.ID != m.Topics[topic].ID {
				return nil, fmt.Errorf("topic %q is not the one that job %q read, so its offsets mean nothing here: %s", topic, m.Job, sayWhereToBegin)
			} else if isRead {
				continue
			}
			if at := slices.IndexFunc(in.plan.Inputs, func(input string) bool { return m.Topics[input].Partitions == 0 }); at >= 0 {
				return nil, fmt.Errorf("job %q read topic %q, and this one reads %q, which may hold the same records: %s", m.Job, topic, in.plan.Inputs[at], sayWhereToBegin)
			}
			delete(h.Offsets, topic)
			h.Dormant[topic] = protocol.DormantInput{TopicID: m.Topics[topic].ID, Offset: offset}
		}
		state[partition] = backend.Stored{Header: h, State: statestore.Snapshot{}}
	}
	return state, nil
}
