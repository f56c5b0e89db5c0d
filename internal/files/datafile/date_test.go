package datafile

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestDateSpellings(t *testing.T) {
	for want, spellings := range map[string][]string{
		"2021-04-03": {
			"3 Apr 2021", "Apr 3, 2021", "03-Apr-21", "3.4.2021", "3. 4. 2021", "2021.04.03", "Saturday, April 3rd, 2021", "3 APRIL 2021",
			"03/04/2021|25/04/2021", "4/3/21|4/25/21", "03-04-2021|13-04-2021",
		},
		"2021-04-04":                {"04/04/2021"},
		"1970-09-01":                {"1-Sept-70"},
		"2021-04-03T00:05:00":       {"3 Apr 2021 12:05 AM", "2021-04-03 12:05\u202fam", "3.4.2021 0:05"},
		"2021-04-03T15:00:00":       {"Apr 3, 2021, 3 p.m.", "4/3/2021 3:00:00 PM|4/13/2021 1:00:00 AM"},
		"2021-04-03T12:04:05.5+02":  {"3 Apr 2021 12:04:05.5 PM +02"},
		"3 Apr 2021 3:00 PM Mexico": {"3 Apr 2021 3:00 PM Mexico"},
		"21-04-03":                  {"21-04-03"},
	} {
		for _, cells := range spellings {
			values, _, err := read(t, "a.csv", "v: timestamp", "v\n\""+strings.ReplaceAll(cells, "|", "\"\n\"")+"\"\n")
			require.NoError(t, err, cells)
			require.Equal(t, `{"v":"`+want+`"}`, values[0], cells)
		}
	}
}

func TestDatesAreNeverGuessed(t *testing.T) {
	for cells, want := range map[string]string{
		"03/04/2021":             `a.csv:2: column "v": "03/04/2021" is ambiguous, and no other date settles it: declare date(02/01/2006) if the day comes first, or date(01/02/2006) if the month does`,
		"3/4/21 8:26 PM":         "date(2/1/06 3:04 PM)",
		"25/04/2021\n04/25/2021": `"25/04/2021" has its day first and "04/25/2021" its month`,
		"4.25.2021":              "date(1.2.2006) if the month does",
		"44289":                  "serial number",
	} {
		_, _, err := read(t, "a.csv", "v: date", "v\n"+cells)
		require.ErrorContains(t, err, want)
	}
	values, _, err := read(t, "a.csv", "v: date(02/01/2006)", "v\n03/04/2021")
	require.NoError(t, err)
	require.Equal(t, []string{`{"v":"03/04/2021"}`}, values)
}

func TestARowFarBelowSettlesTheOrder(t *testing.T) {
	row := "4/3/2021," + strings.Repeat("x", 1<<14) + "\n"
	values, lines, err := read(t, "a.csv", "v: date", "v,w\n"+strings.Repeat(row, 100)+"4/13/2021,y\n")
	require.NoError(t, err)
	require.Len(t, values, 101)
	require.IsIncreasing(t, lines)
	require.Contains(t, values[0], "2021-04-03")

	_, _, err = read(t, "a.csv", "v: date", "v,w\n"+strings.Repeat(row, maxHeldBytes>>14)+"4/13/2021,y\n")
	require.ErrorContains(t, err, "a.csv:2:")
}

func TestTotalMayBeAName(t *testing.T) {
	for _, rows := range []string{"BP,1\nShell,2\nTotal,4\n", "BP,1\nTotal,1\nShell,2\n"} {
		values, _, err := read(t, "a.csv", "n: int64", "firm,n\n"+rows)
		require.NoError(t, err)
		require.Len(t, values, 3)
	}
}
