package plan

import (
	"bytes"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"io"
	"maps"
	"os"
	"regexp"
	"runtime/debug"
	"slices"
	"strings"
	"sync"

	"github.com/varve-stream/varve/internal/encoding/codec"
)

const versionBytes = 6

// Version is the fingerprint of the job's pipeline file or, for a job in Go, of its program and graph.
// The schema files that it names count too, as does the program if a query calls its functions.
// The name and sink topics that a fork gives it do not.
func (p *Plan) Version() string {
	p.versioning.Do(func() {
		digest, nodes := sha256.New(), p.Nodes()
		slices.SortFunc(nodes, func(a, b NodeInfo) int { return strings.Compare(a.Name, b.Name) })
		fmt.Fprintf(digest, "%q", p.fileDigest)
		if p.fileDigest == "" {
			fmt.Fprintf(digest, "%x", programDigest())
			p.spellGraph(digest, nodes)
		} else if slices.ContainsFunc(p.Graph, func(n *Node) bool { return n.callsUser }) {
			fmt.Fprintf(digest, "%x", programDigest())
		}
		for _, n := range nodes {
			fmt.Fprint(digest, p.Named(n.Name).definition)
			for _, format := range []*codec.Format{n.Formats.Value, n.Formats.Key} {
				for _, text := range format.SchemaFiles() {
					fmt.Fprintf(digest, "%q", strings.Fields(text))
				}
			}
		}
		p.version = hex.EncodeToString(digest.Sum(nil)[:versionBytes])
	})
	return p.version
}

// spellGraph tells apart the jobs that one program builds from different settings.
func (p *Plan) spellGraph(to io.Writer, nodes []NodeInfo) {
	fmt.Fprintf(to, "%q", p.Inputs)
	for _, n := range nodes {
		fmt.Fprintf(to, "%q %q %q", n.Name, n.Kind, n.From)
		parts := p.Named(n.Name).Shape().Parts
		for _, part := range slices.Sorted(maps.Keys(parts)) {
			fmt.Fprintf(to, "%q %q", part, parts[part])
		}
	}
}

// programDigest stands for the whole executable, since nothing less shows a change within a user's function.
var programDigest = sync.OnceValue(func() []byte {
	path, _ := os.Executable() // an empty path fails to open
	// On Linux the first is the running program, even after a deploy has replaced its file.
	for _, path := range []string{"/proc/self/exe", path} {
		if digest, err := hashFile(path); err == nil {
			return digest
		}
	}
	// A program that may not read itself still knows its modules and revision.
	info, _ := debug.ReadBuildInfo()
	return fmt.Append(nil, info)
})

// buildID is what the go command puts near the start of a program: digests of all that went into it, and of the result.
// Other builders leave it out, or put a fixed word there.
const buildID = `Go(\x00\x00| build ID: ")([\w-]{20}/){3}[\w-]{20}`

// hashFile reads no further than a build id.
func hashFile(path string) ([]byte, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	const headBytes = 32 << 10
	head, err := io.ReadAll(io.LimitReader(file, headBytes))
	if id := regexp.MustCompile(buildID).Find(head); id != nil || err != nil {
		return id, err
	}
	digest := sha256.New()
	_, err = io.Copy(digest, io.MultiReader(bytes.NewReader(head), file))
	return digest.Sum(nil), err
}

// SinkTopics are the outputs without those that the job's name gives it.
func (p *Plan) SinkTopics() []string {
	return slices.DeleteFunc(slices.Clone(p.Outputs), func(topic string) bool {
		return !slices.ContainsFunc(p.Graph, func(n *Node) bool { return n.Writes != nil && n.Writes.Topic == topic })
	})
}
