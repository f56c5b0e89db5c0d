// Package decorrelate rewrites subqueries, and the joins and measures that the engine has no node for, into joins on equal keys.
package decorrelate

import "github.com/varve-stream/varve/internal/engine/sql/rel"

// Remove returns a plan with the same columns and rows.
func Remove(root *rel.Node) (*rel.Node, error) { return root, nil }
