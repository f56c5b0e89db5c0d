package protobuf

import (
	"context"
	"encoding/base64"
	"fmt"
	"slices"
	"strings"

	"github.com/bufbuild/protocompile"
	"github.com/bufbuild/protocompile/parser"
	"github.com/bufbuild/protocompile/reporter"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protodesc"
	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/reflect/protoregistry"
	"google.golang.org/protobuf/types/descriptorpb"

	"github.com/varve-stream/varve/internal/encoding/codec"
)

// rootName stands for the document's own file, and is no name that it would import.
const rootName = "(schema)"

func imports(text string) ([]string, error) {
	file, _, err := describe(rootName, text)
	if err != nil {
		return nil, fmt.Errorf("invalid Protobuf schema: %w", err)
	}
	return slices.DeleteFunc(file.Dependency, func(name string) bool {
		_, err := builtIn.FindFileByPath(name)
		return err == nil
	}), nil
}

// describe reads one file without linking it. SpellsEntries says that its maps' entry types are
// written out as messages, as in a descriptor and in the text that a registry prints from one.
func describe(name, text string) (file *descriptorpb.FileDescriptorProto, spellsEntries bool, err error) {
	if serialized, err := base64.StdEncoding.DecodeString(strings.TrimSpace(text)); err == nil {
		file = new(descriptorpb.FileDescriptorProto)
		if err := proto.Unmarshal(serialized, file); err != nil {
			return nil, false, fmt.Errorf("%s is neither .proto text nor a FileDescriptorProto in base64: %w", name, err)
		}
		file.Name = &name
		nameFields(file.MessageType)
		return file, true, nil
	}
	handler := reporter.NewHandler(nil)
	tree, err := parser.Parse(name, strings.NewReader(text), handler)
	if err != nil {
		return nil, false, err
	}
	result, err := parser.ResultFromAST(tree, false, handler)
	if err != nil {
		return nil, false, err
	}
	file = result.FileDescriptorProto()
	return file, markEntries(file.MessageType), nil
}

// nameFields gives each field a JSON name of its own. Python's descriptors have none, which the compiler takes for a clash.
func nameFields(messages []*descriptorpb.DescriptorProto) {
	for _, m := range messages {
		for _, field := range m.Field {
			if field.JsonName == nil {
				field.JsonName = field.Name
			}
		}
		nameFields(m.NestedType)
	}
}

// markEntries applies each `option map_entry = true`, which the compiler refuses in text.
func markEntries(messages []*descriptorpb.DescriptorProto) (found bool) {
	for _, m := range messages {
		for _, option := range m.GetOptions().GetUninterpretedOption() {
			if option.Name[0].GetNamePart() == "map_entry" && option.GetIdentifierValue() == "true" {
				m.Options, found = &descriptorpb.MessageOptions{MapEntry: proto.Bool(true)}, true
			}
		}
		found = markEntries(m.NestedType) || found
	}
	return found
}

func compile(document codec.Document) (file protoreflect.FileDescriptor, spellsEntries bool, err error) {
	defer func() { // A descriptor can be malformed in ways that the libraries do not expect.
		if reason := recover(); reason != nil {
			err = fmt.Errorf("malformed descriptor: %v", reason)
		}
	}()
	sources := map[string]protocompile.SearchResult{}
	for _, r := range append(slices.Clone(document.References), codec.Reference{Name: rootName, Text: document.Text}) {
		var described *descriptorpb.FileDescriptorProto
		if described, spellsEntries, err = describe(r.Name, r.Text); err != nil {
			return nil, false, err
		}
		if lacksMeta(r.Text, described.Dependency) {
			r.Text += fmt.Sprintf("\nimport %q;", metaFile)
			described.Dependency = append(described.Dependency, metaFile)
		}
		sources[r.Name] = protocompile.SearchResult{Source: strings.NewReader(r.Text)}
		if spellsEntries {
			sources[r.Name] = protocompile.SearchResult{Proto: described}
		}
	}
	compiler := protocompile.Compiler{Resolver: protocompile.ResolverFunc(func(name string) (protocompile.SearchResult, error) {
		if source, ok := sources[name]; ok {
			return source, nil
		}
		return builtIn.FindFileByPath(name)
	})}
	files, err := compiler.Compile(context.Background(), rootName)
	if err != nil {
		return nil, false, err
	}
	file, err = validate(files[0], new(protoregistry.Files))
	return file, spellsEntries, err
}

// validate rebuilds a file and its imports, since the compiler takes descriptors on trust.
func validate(file protoreflect.FileDescriptor, done *protoregistry.Files) (protoreflect.FileDescriptor, error) {
	if valid, err := done.FindFileByPath(file.Path()); err == nil {
		return valid, nil
	}
	for i := range file.Imports().Len() {
		if _, err := validate(file.Imports().Get(i).FileDescriptor, done); err != nil {
			return nil, err
		}
	}
	valid, err := protodesc.NewFile(protodesc.ToFileDescriptorProto(file), done)
	if err != nil {
		return nil, err
	}
	return valid, done.RegisterFile(valid)
}
