package scalar

import (
	"cmp"
	"errors"
	"fmt"
	"time"
)

const longestSeries = 100_000

// series steps in the direction of sign. Next reports false once it can go no further.
func series[T any](from, to T, sign int, compare func(a, b T) int, next func(T) (T, bool)) (list []T, err error) {
	if sign == 0 {
		return nil, errors.New("the step is zero")
	}
	for ok := true; ok && compare(from, to) != sign; from, ok = next(from) {
		if list = append(list, from); len(list) > longestSeries {
			return nil, fmt.Errorf("the series has more than %d items", longestSeries)
		}
	}
	return list, nil
}

func countUp(from, to, step int64) ([]int64, error) {
	return series(from, to, cmp.Compare(step, 0), cmp.Compare, func(n int64) (int64, bool) { return n + step, n+step > n == (step > 0) })
}

func stepOn(from, to time.Time, step span) ([]time.Time, error) {
	return series(from, to, cmp.Compare(step.length(), 0), time.Time.Compare, func(t time.Time) (time.Time, bool) { return moved(t, step), true })
}
