package control

import "slices"

const kindVersions = 110

// Versions says which versions of the job took an epoch. It comes just before the
// verdict, whose own format is shared with brokers and has no room for it.
type Versions struct {
	Epoch    int64    `json:"epoch"`
	Versions []string `json:"versions"`
}

func (e Versions) address() (int16, int64, string) { return kindVersions, e.Epoch, "" }

// versionRecords returns nothing if no report names a version.
func (e *OpenEpoch) versionRecords(group string) []Record {
	var versions []string
	for _, report := range e.Reports {
		if report.Version != "" && !slices.Contains(versions, report.Version) {
			versions = append(versions, report.Version)
		}
	}
	if len(versions) == 0 {
		return nil
	}
	slices.Sort(versions)
	return []Record{Encode(group, Versions{e.Epoch, versions})}
}
