package topology

import "io/fs"

// The formats that every program has. Packages avro, protobuf and jsonschema each add one, as Type.
const (
	// JSON is an object to a record. It is the default for values.
	JSON = "json"
	// String is one column's text. It is the default for keys, where several columns make a JSON array.
	String = "string"
	// Bytes is one column's bytes.
	Bytes = "bytes"
	// Arrow is an Arrow IPC stream of many rows to a record.
	Arrow = "arrow"
	// Long is one column, as Java's LongSerializer writes it.
	Long = "long"
	// Int is one column, as Java's IntegerSerializer writes it.
	Int = "int"
	// Double is one column, as Java's DoubleSerializer writes it.
	Double = "double"
)

// LatestVersion is the Version of a [Format] that takes its subject's newest when the job is built.
const LatestVersion = -1

// Format says how a topic's keys or values are spelt.
type Format struct {
	Type string
	// Schema is the path of a schema, in Files or else on disk. Without one, a source
	// takes the registry's unless it has columns, and a sink makes one from its columns.
	Schema string
	Files  fs.FS
	// Message is the full name of a Protobuf message, or of the record that a subject or a new schema is named for.
	// To a source, a record that holds another is bad.
	Message string
	// Framing is "confluent", which is the default without Schema or with a subject, or "none".
	Framing string
	// Subject names the registry's subject. Otherwise SubjectNaming does: "topic" (the default), "record" or "topic_record".
	Subject       string
	SubjectNaming string
	// Version takes the schema from that version of the subject.
	Version int
	// NoRegister refuses to write with a schema that the subject does not have already.
	NoRegister bool
	// Compression is "gzip" or "zstd", for records that are each compressed by themselves.
	Compression string
	// Decimals is "base64" or "text": what a string holds where a source of JSON has a decimal.
	Decimals string
	// SkipOtherMessages makes a source pass over the records that hold another message than Message.
	SkipOtherMessages bool
}
