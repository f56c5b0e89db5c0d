package parts

import "fmt"

// Percentile spells a function with its fraction.
func Percentile(function string, fraction float64) string {
	return fmt.Sprintf("%s %v", function, fraction)
}

// OfTable marks groups that follow a table, which keep other things than those of a stream.
func (p Parts) OfTable() Parts {
	p["what it follows"] = "a table"
	return p
}
