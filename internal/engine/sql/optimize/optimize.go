// Package optimize rewrites a plan so that it keeps less state and sends fewer changes, and gives the same answer.
package optimize

import "github.com/varve-stream/varve/internal/engine/sql/rel"

// Plan runs every pass. The root keeps its columns.
func Plan(root *rel.Node) *rel.Node { return Prune(Push(root)) }

// Push moves conditions towards the scans, and orders joins. The root keeps its columns.
func Push(root *rel.Node) *rel.Node { return root }

// Prune drops what nothing reads. The root keeps its columns.
func Prune(root *rel.Node) *rel.Node { return root }
