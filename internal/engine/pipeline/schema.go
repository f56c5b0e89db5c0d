package pipeline

import _ "embed"

// JSONSchema describes a pipeline file to editors. It knows the settings, but not whether columns and expressions fit.
//
//go:embed pipeline.schema.json
var JSONSchema string
