package dataflow

import (
	"github.com/varve-stream/varve/internal/engine/catalog"
	"github.com/varve-stream/varve/internal/engine/eventtime"
	"github.com/varve-stream/varve/internal/engine/exchange"
	"github.com/varve-stream/varve/internal/engine/exec"
	"github.com/varve-stream/varve/internal/engine/op"
	"github.com/varve-stream/varve/internal/engine/plan"
	"github.com/varve-stream/varve/internal/engine/progress"
	"github.com/varve-stream/varve/internal/engine/rescale"
)

type Backlog = eventtime.Backlog
type Bad = exec.Bad
type Catalog = catalog.Catalog
type Clock = progress.Clock
type Cost = exec.Cost
type Counts = exec.Counts

const DefaultLateness = eventtime.DefaultLateness

var DescribeMessage = exchange.DescribeMessage

type Environment = exec.Environment

var ErrNotReady = catalog.ErrNotReady
var ErrTooLarge = catalog.ErrTooLarge

type Excerpt = catalog.Excerpt

var IsRepartitionOf = plan.IsRepartitionOf

const KeyGroups = exchange.KeyGroups

type Loading = exec.Loading

const MaxExcerptRows = catalog.MaxExcerptRows

var MergeState = exec.MergeState

type Move = rescale.Move

const NoEpoch = exchange.NoEpoch

type NodeFigures = exec.NodeFigures
type NodeInfo = plan.NodeInfo
type NodeTime = exec.NodeTime
type Partition = exec.Partition

var Partitioners = catalog.Partitioners
var Pick = op.Pick
var PlaceKey = catalog.PlaceKey

type Placement = catalog.Placement
type Plan = plan.Plan
type Position = catalog.Position

var Rank = catalog.Rank

type Rescaled = rescale.Result
type Rescaling = rescale.Request
type Sealed = exec.Sealed
type Sealing = exec.Sealing
type Shape = plan.Shape

var SpellLateness = eventtime.SpellLateness

type Stage = exchange.Stage

const StateColumn = catalog.StateColumn

type Stopwatch = exec.Stopwatch
type Stored = plan.Stored
type TableInfo = catalog.TableInfo
type TableWriter = plan.TableWriter
type View = catalog.View
type Visit = catalog.Visit

var Open = exec.Open
var Rescale = rescale.Rescale
