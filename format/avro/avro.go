// Package avro lets pipelines read and write Apache Avro. Import it for that effect:
//
//	import _ "github.com/varve-stream/varve/format/avro"
package avro

import (
	"github.com/varve-stream/varve/internal/encoding/avrocodec"
	"github.com/varve-stream/varve/internal/encoding/codec"
)

// Type is the format's name in a pipeline.
const Type = "avro"

func init() { codec.Register(Type, avrocodec.Language) }
