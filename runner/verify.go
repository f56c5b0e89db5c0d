package runner

import "context"

// Verification is what [GroupRunner.Verify] found.
type Verification struct {
	// Epochs are the complete epochs that were checked, ascending.
	Epochs []int64 `json:"epochs"`
	// NewestWhole is the newest of them that no damage spoils and no restore has undone.
	// It is nil if there is none, during a restore, and when the record of restores is damaged.
	NewestWhole *int64 `json:"newest_whole_epoch"`
	// Damage is ordered by file, and is empty for a sound store.
	Damage []Damage `json:"damage"`
	// Files and Bytes count the snapshots and segments that were read.
	Files int64 `json:"files"`
	Bytes int64 `json:"bytes"`
}

// Damage is a file that is missing or cannot be used.
type Damage struct {
	// File is its name in the store. That of a missing snapshot ends in "*".
	File    string `json:"file"`
	Problem string `json:"problem"`
	// Epochs are those that need the file, ascending. -1 is LiveEpoch.
	Epochs []int64 `json:"epochs"`
}

// Verify checks the checksums and references of LiveEpoch and of every retained
// epoch. It needs only a built-in store, changes nothing, and may run beside the
// job. Damage is in the result; an error means that the check could not be made.
func (r *GroupRunner) Verify(ctx context.Context) (Verification, error) {
	found, err := r.admin.Verify(ctx)
	if err != nil {
		return Verification{}, err
	}
	result := Verification{Epochs: found.Epochs, NewestWhole: found.NewestWhole, Damage: []Damage{}, Files: found.Files, Bytes: found.Bytes}
	for _, damage := range found.Damage {
		result.Damage = append(result.Damage, Damage(damage))
	}
	return result, nil
}
