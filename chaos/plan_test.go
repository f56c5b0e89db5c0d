package main

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"
)

func planned(seed uint64, count int) (names, settings []string) {
	for _, f := range slices.Concat(plan(rand.New(rand.NewPCG(seed, 0)), kinds, count)...) {
		names, settings = append(names, f.name), append(settings, fmt.Sprint(f.name, f.delay, f.seed))
	}
	return names, settings
}

func TestAShortPlanHoldsEveryKindAndFollowsItsSeed(t *testing.T) {
	for seed := range uint64(20) {
		for _, count := range []int{15, 40} {
			names, settings := planned(seed, count)
			require.Len(t, names, count)
			for _, k := range kinds {
				require.Contains(t, names, k.name)
			}
			_, again := planned(seed, count)
			require.Equal(t, settings, again)
		}
	}
}

func TestBadFlagsAreRefused(t *testing.T) {
	for want, args := range map[string][]string{
		"file, s3 or both": {"-store", "tape"},
		"at least 1":       {"-faults", "0"},
		"choose from kill": {"-only", "cut,flood"},
		"not a flag":       {"25"},
	} {
		_, err := parseOptions(args)
		require.ErrorContains(t, err, want)
	}
}
