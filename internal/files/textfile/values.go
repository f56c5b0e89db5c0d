package textfile

import (
	"bytes"
	"encoding/json"
	"strings"
)

// SameName reports whether two names of columns differ only in case and spacing.
func SameName(a, b string) bool {
	return strings.EqualFold(strings.Join(strings.Fields(a), " "), strings.Join(strings.Fields(b), " "))
}

// IsNull reports whether a trimmed cell is null, in a column that is not text.
func IsNull(cell string) bool {
	return cell == "" || len(cell) <= len("NULL") && (strings.EqualFold(cell, "NA") || strings.EqualFold(cell, "N/A") ||
		strings.EqualFold(cell, "NULL") || strings.EqualFold(cell, "#N/A"))
}

// Bool respells a trimmed cell as true or false, or returns "".
func Bool(cell string) string {
	switch strings.ToLower(cell) {
	case "true", "t", "yes", "y", "1":
		return "true"
	case "false", "f", "no", "n", "0":
		return "false"
	}
	return ""
}

// SplitJSON returns the elements of a checked array, or the names and values of an object in turn.
func SplitJSON(text []byte) (parts [][]byte) {
	start, depth, quoted := 1, 0, false
	for i := 1; i < len(text); i++ {
		switch c := text[i]; {
		case c == '\\':
			i++
		case c == '"':
			quoted = !quoted
		case quoted:
		case c == '[' || c == '{':
			depth++
		case depth > 0 && (c == ']' || c == '}'):
			depth--
		case depth == 0 && (c == ',' || c == ':' || c == ']' || c == '}'):
			if part := bytes.TrimSpace(text[start:i]); len(part) > 0 {
				parts = append(parts, part)
			}
			start = i + 1
		}
	}
	return parts
}

// Unquote returns the text of a checked JSON string, or any other value as it is.
func Unquote(value []byte) (text string) {
	if value[0] != '"' {
		return string(value)
	} else if bytes.IndexByte(value, '\\') < 0 {
		return string(value[1 : len(value)-1])
	}
	_ = json.Unmarshal(value, &text) // It is valid.
	return text
}
