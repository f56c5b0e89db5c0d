package cli

// A pipeline file may name any format.
import (
	_ "github.com/varve-stream/varve/format/avro"       // registers itself
	_ "github.com/varve-stream/varve/format/jsonschema" // registers itself
	_ "github.com/varve-stream/varve/format/protobuf"   // registers itself
)
