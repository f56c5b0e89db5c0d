package codec

import (
	"context"
	"errors"
	"fmt"
	"strings"
)

// ErrOtherMessage says that a record holds a message that its format skips. It is not bad, and gives no row.
// A Reader returns it only if the format says to skip, and never wraps it.
var ErrOtherMessage = errors.New("it holds another message")

// IsCalled reports whether a full name is what someone wrote, who may have left out its package.
func IsCalled(fullName, written string) bool {
	return strings.HasSuffix("."+fullName, "."+strings.TrimPrefix(written, "."))
}

// checkOwnMessage refuses a source's settings under which no record would be the wanted message.
func (f *Format) checkOwnMessage() error {
	switch message := f.spec.Message; {
	case f.spec.SkipOtherMessages && !f.framed && f.language.RegistryType != "AVRO":
		return errors.New("skip_other_messages needs records that name their message: add framing: confluent")
	case message == "" || f.schema == nil || f.schema.Name() == "" || IsCalled(f.schema.Name(), message):
		return nil
	}
	return fmt.Errorf("message is %s, and the schema is of %s: name the schema, version or subject of that message, or declare columns", f.spec.Message, f.schema.Name())
}

// checkMessage says whether records with a writer's schema are what the format reads.
func (f *Format) checkMessage(writer Schema) error {
	name, wanted, isWanted := writer.Name(), f.spec.Message, true
	if f.schema != nil && f.schema.Name() != "" {
		wanted = f.schema.Name()
	}
	switch {
	case name == "" && f.spec.SkipOtherMessages:
		return fmt.Errorf("it has no name, so it may or may not be %s", wanted)
	case name == "":
	case f.schema != nil && f.language.SameMessage != nil:
		isWanted = f.language.SameMessage(writer, f.schema, f.spec.Message != "")
	case f.spec.Message != "":
		isWanted = IsCalled(name, wanted)
	}
	switch {
	case !isWanted:
		return fmt.Errorf("%w, %s and not %s", ErrOtherMessage, name, wanted)
	case f.schema == nil && f.language.Suits != nil:
		return f.language.Suits(writer, f.Columns, f.spec.Message != "")
	}
	return nil
}

// checkMessageExists is for a format with no schema, before it skips a record from a topic: under a misspelt
// name it would skip them all. It looks in the record's schema, and then under the subjects that may have the message.
func (f *Format) checkMessageExists(ctx context.Context, topic string, writer Document) error {
	if f.hasMessage(writer) {
		return nil
	}
	message := f.spec.Message
	own, _ := f.subject(topic, message) // it has both names
	found, err := f.subjectHasMessage(ctx, own)
	for _, subject := range []string{message, topic + "-" + message} {
		if !found && !f.spec.namesSubject() {
			found, _ = f.subjectHasMessage(ctx, subject) // it is a guess, which the job may have no right to read
		}
	}
	switch {
	case found, errors.Is(err, errNoSubjects):
		return nil
	case IsUnavailable(err):
		return err
	}
	return fmt.Errorf("no schema is known to have the message %s, so every record would be skipped: correct its name, or give the format the subject or a schema file that has it", message)
}

// subjectHasMessage looks at each version, newest first.
func (f *Format) subjectHasMessage(ctx context.Context, subject string) (bool, error) {
	entry, err := f.registry.BySubject(ctx, subject, -1)
	if err != nil {
		return false, err
	}
	for version := entry.Version; ; {
		var document Document
		if err == nil {
			document, err = f.documentOf(ctx, entry)
		}
		if err == nil && f.hasMessage(document) || IsUnavailable(err) {
			return err == nil, err
		}
		if version--; version < 1 {
			return false, nil
		}
		entry, err = f.registry.BySubject(ctx, subject, version)
	}
}

func (f *Format) hasMessage(document Document) bool {
	document.Message = f.spec.Message
	schema, err := f.parse(document)
	return err == nil && IsCalled(schema.Name(), f.spec.Message)
}

// skipOrRefuse decides about an error that wraps ErrOtherMessage, and returns any other as it is.
func (f *Format) skipOrRefuse(err error) error {
	switch {
	case !errors.Is(err, ErrOtherMessage):
		return err
	case f.spec.SkipOtherMessages:
		return ErrOtherMessage
	}
	return errors.New(err.Error() + ": give the format the right `message`, and `skip_other_messages: true` if the topic holds several")
}
