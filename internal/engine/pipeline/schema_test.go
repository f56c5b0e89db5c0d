package pipeline

import (
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/santhosh-tekuri/jsonschema/v6"
	"github.com/stretchr/testify/require"
	"go.yaml.in/yaml/v3"
)

func TestTheSchemaHasEverySettingThatIsRead(t *testing.T) {
	read := slices.Collect(maps.Keys(stepReaders))
	sources, err := filepath.Glob("*.go")
	require.NoError(t, err)
	for _, source := range slices.DeleteFunc(sources, func(name string) bool { return strings.HasSuffix(name, "_test.go") }) {
		text, err := os.ReadFile(source)
		require.NoError(t, err)
		for _, use := range regexp.MustCompile(`(?:settings|\))\["(\w+)"\]`).FindAllSubmatch(text, -1) {
			read = append(read, string(use[1]))
		}
	}
	var described []string
	var collect func(any)
	collect = func(part any) {
		switch part := part.(type) {
		case []any:
			for _, item := range part {
				collect(item)
			}
		case map[string]any:
			settings, _ := part["properties"].(map[string]any)
			described = slices.AppendSeq(described, maps.Keys(settings))
			collect(slices.Collect(maps.Values(part)))
		}
	}
	document, err := jsonschema.UnmarshalJSON(strings.NewReader(JSONSchema))
	require.NoError(t, err)
	collect(document)
	slices.Sort(read)
	slices.Sort(described)
	require.Equal(t, slices.Compact(read), slices.Compact(described))
}

func TestTheSchemaAcceptsOurPipelinesAndNoMisspeltOne(t *testing.T) {
	document, err := jsonschema.UnmarshalJSON(strings.NewReader(JSONSchema))
	require.NoError(t, err)
	compiler := jsonschema.NewCompiler()
	require.NoError(t, compiler.AddResource("pipeline.json", document))
	schema, err := compiler.Compile("pipeline.json")
	require.NoError(t, err)
	validate := func(text []byte) error {
		var pipeline any
		require.NoError(t, yaml.Unmarshal(text, &pipeline))
		return schema.Validate(pipeline)
	}
	for _, pattern := range []string{"../../../examples/*/*.yaml", "../../../bench/peers/varve/*.yaml"} {
		paths, err := filepath.Glob(pattern)
		require.NoError(t, err)
		require.NotEmpty(t, paths)
		for _, path := range paths {
			text, err := os.ReadFile(path)
			require.NoError(t, err)
			require.NoError(t, validate(text), path)
		}
	}
	require.NoError(t, validate(edited()))
	for _, edit := range [][]string{{"partitioned_by", "partition_by"}, {"dead_letter ", "ignore "}, {"format: json", "format: xml"}, {"    filter:", "    select: a\n    filter:"}} {
		require.Error(t, validate(edited(edit...)), edit)
	}
}
