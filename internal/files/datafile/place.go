package datafile

import "fmt"

// Place is where a row is in a file.
type Place struct {
	File string
	// Number is the line where the row starts, or its own number in a binary file. Both count from 1.
	Number int
	Binary bool
}

// String is as in "sales.csv, line 7" and "sales.parquet, row 6".
func (p Place) String() string {
	if p.Binary {
		return fmt.Sprintf("%s, row %d", p.File, p.Number)
	}
	return fmt.Sprintf("%s, line %d", p.File, p.Number)
}

// Name is what messages call the file at a path.
func Name(path string) string {
	if path == "-" {
		return "standard input"
	}
	return path
}
