package rig

import (
	"fmt"
	"os"
	"strings"
)

// WithFigures returns a page's text, with new figures between the markers of the command that writes them.
func WithFigures(page, command, figures string) (string, error) {
	text, err := os.ReadFile(page)
	if err != nil {
		return "", err
	}
	begin, end := "<!-- "+command+" writes from here -->\n", "<!-- to here -->\n"
	before, rest, _ := strings.Cut(string(text), begin)
	_, after, found := strings.Cut(rest, end)
	if !found {
		return "", fmt.Errorf("%s needs the lines %q and %q around its figures", page, begin, end)
	}
	return before + begin + "\n" + figures + "\n" + end + after, nil
}
