// Package suggest words the likely fix for a misspelt name.
package suggest

import (
	"fmt"
	"strings"

	"github.com/agnivade/levenshtein"
)

// Among names the choice that is closest to typed, or lists them all when none is close.
func Among(typed string, choices []string) string {
	if len(choices) == 0 {
		return "there are none"
	}
	best, bestDistance := "", max(1, min(3, (len(typed)+1)/3))+1
	for _, choice := range choices {
		if d := levenshtein.ComputeDistance(strings.ToLower(typed), strings.ToLower(choice)); d < bestDistance {
			best, bestDistance = choice, d
		}
	}
	if best != "" {
		return fmt.Sprintf("did you mean %q?", best)
	}
	return "use one of " + strings.Join(choices, ", ")
}
