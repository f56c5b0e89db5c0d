package protobuf

import (
	"fmt"
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/bufbuild/protocompile"
	"google.golang.org/protobuf/reflect/protodesc"
	"google.golang.org/protobuf/reflect/protoregistry"

	// These register the files of google/type.
	_ "google.golang.org/genproto/googleapis/type/calendarperiod"
	_ "google.golang.org/genproto/googleapis/type/color"
	_ "google.golang.org/genproto/googleapis/type/date"
	_ "google.golang.org/genproto/googleapis/type/datetime"
	_ "google.golang.org/genproto/googleapis/type/dayofweek"
	_ "google.golang.org/genproto/googleapis/type/decimal"
	_ "google.golang.org/genproto/googleapis/type/expr"
	_ "google.golang.org/genproto/googleapis/type/fraction"
	_ "google.golang.org/genproto/googleapis/type/interval"
	_ "google.golang.org/genproto/googleapis/type/latlng"
	_ "google.golang.org/genproto/googleapis/type/localized_text"
	_ "google.golang.org/genproto/googleapis/type/money"
	_ "google.golang.org/genproto/googleapis/type/month"
	_ "google.golang.org/genproto/googleapis/type/phone_number"
	_ "google.golang.org/genproto/googleapis/type/postaladdress"
	_ "google.golang.org/genproto/googleapis/type/quaternion"
	_ "google.golang.org/genproto/googleapis/type/timeofday"
)

const metaFile = "confluent/meta.proto"

// builtInFiles are those of Confluent that a registry assumes everyone has.
var builtInFiles = map[string]string{
	metaFile: `syntax = "proto3"; package confluent; import "google/protobuf/descriptor.proto";
		message Meta { string doc = 1; map<string, string> params = 2; repeated string tags = 3; repeated Rule rules = 4; }
		message Rule { string name = 1; string doc = 2; string expr = 3; string sql = 4; }
		extend google.protobuf.FileOptions { Meta file_meta = 1088; }
		extend google.protobuf.MessageOptions { Meta message_meta = 1088; }
		extend google.protobuf.FieldOptions { Meta field_meta = 1088; }
		extend google.protobuf.EnumOptions { Meta enum_meta = 1088; }
		extend google.protobuf.EnumValueOptions { Meta enum_value_meta = 1088; }`,
	"confluent/type/decimal.proto": `syntax = "proto3"; package confluent.type;
		message Decimal { bytes value = 1; uint32 precision = 2; int32 scale = 3; }`,
	"confluent/types/decimal.proto": `syntax = "proto3"; import public "confluent/type/decimal.proto";`,
	"confluent/type/variant.proto": `syntax = "proto3"; package confluent.type;
		message Variant { bytes metadata = 1; bytes value = 2; }`,
}

// builtIn finds the files that Confluent's serializers leave out of a schema's references.
var builtIn = protocompile.WithStandardImports(protocompile.ResolverFunc(func(name string) (protocompile.SearchResult, error) {
	if text, ok := builtInFiles[name]; ok {
		return protocompile.SearchResult{Source: strings.NewReader(text)}, nil
	}
	if file, err := protoregistry.GlobalFiles.FindFileByPath(name); err == nil && path.Dir(name) == "google/type" {
		return protocompile.SearchResult{Proto: protodesc.ToFileDescriptorProto(file)}, nil
	}
	return protocompile.SearchResult{}, fmt.Errorf("the import %q is not among the schema's references", name)
}))

var metaOption = regexp.MustCompile(`\(\.?confluent\.\w+_meta\)`)

// lacksMeta reports whether a text uses Confluent's options without importing them, as Connect's converter does.
func lacksMeta(text string, imports []string) bool {
	return metaOption.MatchString(text) && !slices.ContainsFunc(imports, func(name string) bool { return strings.HasSuffix(name, metaFile) })
}
