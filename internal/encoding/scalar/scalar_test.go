package scalar_test

import (
	"fmt"
	"math"
	"math/big"
	"math/rand/v2"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/varve-stream/varve/internal/encoding/scalar"
)

// check parses each text, and compares the value as fmt prints it, or the error's start.
func check[T any](t *testing.T, parse func([]byte) (T, error), cases map[string]string) {
	t.Helper()
	for text, want := range cases {
		if value, err := parse([]byte(text)); err != nil {
			require.True(t, strings.HasPrefix(err.Error(), want), "%q: %v", text, err)
		} else {
			require.Equal(t, want, fmt.Sprint(value), text)
		}
	}
}

func TestIntegers(t *testing.T) {
	zeros := strings.Repeat("0", 500)
	check(t, scalar.ParseInt, map[string]string{
		"17850.0": "17850", "1e1": "10", " +007 ": "7", "1200E-2": "12", "5.": "5", ".5e1": "5", "-0": "0",
		"-9223372036854775808": "-9223372036854775808", "9223372036854775807": "9223372036854775807",
		zeros + "1." + zeros: "1", "1" + zeros + "e-500": "1", "0e99999999999999999999": "0",
		"1.5": "not a whole", "1e-99999999999999999999": "not a whole", "1." + zeros + "1": "not a whole",
		"9223372036854775808": "out of range", "-9223372036854775809": "out of range",
		"18446744073709551617": "out of range", "1e18446744073709551616": "out of range",
	})
	check(t, scalar.ParseUint, map[string]string{
		"18446744073709551615": "18446744073709551615", "-0": "0", "-1": "out of range", "18446744073709551616": "out of range",
	})
}

func TestNonNumbers(t *testing.T) {
	cases := map[string]string{}
	for _, text := range []string{"", " ", "-", ".", "e1", "1e", "1e+", "--1", "1.2.3", "1 2", "1,000", "1_000", "0x1p4", "1e1.0", "1f1"} {
		cases[text] = "not a number"
	}
	check(t, scalar.ParseInt, cases)
	check(t, scalar.ParseFloat, cases)
}

func TestFloats(t *testing.T) {
	check(t, func(text []byte) (string, error) {
		value, err := scalar.ParseFloat(text)
		return string(scalar.AppendFloat(nil, value)), err
	}, map[string]string{
		" +0.10 ": "0.1", "1e20": "100000000000000000000", "1e21": "1e+21", "1e-7": "1e-7", "1e-10": "1e-10", "-0": "-0",
		"NaN": "NaN", "Infinity": "Infinity", "-Infinity": "-Infinity", "1e999": "out of range",
	})
}

func TestDecimalsAgreeWithBigNumbers(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	digits := func(count int) string {
		text := make([]byte, count)
		for i := range text {
			text[i] = "0000123456789"[random.IntN(13)]
		}
		return string(text)
	}
	power := func(n int) *big.Int { return new(big.Int).Exp(big.NewInt(10), big.NewInt(int64(n)), nil) }
	for range 20000 {
		precision := 1 + random.IntN(38)
		scale := random.IntN(precision + 1)
		text := fmt.Sprintf("%c%s.%se%d", "+-"[random.IntN(2)], digits(1+random.IntN(precision-scale+2)), digits(random.IntN(scale+2)), random.IntN(5)-2)
		exact, _ := new(big.Rat).SetString(text)
		scaled := new(big.Rat).Mul(exact, new(big.Rat).SetInt(power(scale)))
		got, err := scalar.ParseDecimal([]byte(text), precision, scale)
		require.Equal(t, scaled.IsInt() && scaled.Num().CmpAbs(power(precision)) < 0, err == nil, "%s as (%d,%d)", text, precision, scale)
		if err == nil {
			require.Equal(t, scaled.Num().String(), got.BigInt().String())
			require.Equal(t, exact.FloatString(scale), string(scalar.AppendDecimal(nil, got, scale)))
		}
	}
}

func asText[T any](parse func([]byte) (T, error), format func([]byte, T) []byte) func([]byte) (string, error) {
	return func(text []byte) (string, error) {
		value, err := parse(text)
		return string(format(nil, value)), err
	}
}

func TestTimestamps(t *testing.T) {
	check(t, asText(scalar.ParseTimestamp, scalar.AppendTime), map[string]string{
		"2024-02-29": "2024-02-29T00:00:00Z", " 2010/12/1 8:26 ": "2010-12-01T08:26:00Z",
		"2024-01-01T00:00:00.1200+05:30": "2023-12-31T18:30:00.12Z", "2024-01-01 00:00-0530": "2024-01-01T05:30:00Z",
		"2024-01-01 00:00:00+02": "2023-12-31T22:00:00Z", "2024-01-01 00:00:00 UTC": "2024-01-01T00:00:00Z",
		"2024-01-01T00:00:00.1234567890Z": "2024-01-01T00:00:00.123456789Z", "2024-01-01T00:00:00.1234567891Z": "finer",
		"1677-09-21T00:12:43.145224192Z": "1677-09-21T00:12:43.145224192Z", "1677-09-21T00:12:43.145224191Z": "1677-09-21T00:12:43.145224191Z",
		"2262-04-11T23:47:16.854775807Z": "2262-04-11T23:47:16.854775807Z", "2262-04-11T23:47:16.854775808Z": "2262-04-11T23:47:16.854775808Z",
		"9999-12-31T23:59:59.999999999Z": "9999-12-31T23:59:59.999999999Z", "9999-12-31 23:59:59-05": "10000-01-01T04:59:59Z",
		"+10000-01-01T04:59:59Z": "10000-01-01T04:59:59Z", "10000-01-02": "outside", "0000-12-30": "outside",
		"0001-01-01T00:00:00+01:00": "0000-12-31T23:00:00Z", "02024-01-01": "not a time", "+2024-01-01": "not a time",
		"2016-12-31T23:59:60Z": "2017-01-01T00:00:00Z", "2017-01-01T05:29:60.5+05:30": "2017-01-01T00:00:00Z", "2016-12-31T10:15:60Z": "not a time",
		"0001-01-01": "0001-01-01T00:00:00Z", "2023-02-29": "no such day", "2023-13-01": "no such day", "2023-01-00": "no such day",
		"": "not a time", "12/01/2010": "not a time", "2024-01/01": "not a time", "2024-01-01T24:00": "not a time",
		"2024-01-01T10": "not a time", "2024-01-01T10:00:00.": "not a time", "2024-01-01T10:00 EST": "not a time",
		"2024-01-01T10:00Zx": "not a time", "2024-01-01T10:00+05:": "not a time", "1700000000": "not a time",
	})
	named := func(text []byte) (time.Time, error) {
		return scalar.ParseTimestampLayout(text, "02 Jan 2006 15:04 MST")
	}
	check(t, asText(named, scalar.AppendTime), map[string]string{
		"01 Feb 2024 10:00 GMT": "2024-02-01T10:00:00Z", "01 Feb 2024 10:00 EST": "a zone's",
		"01 Feb 3024 10:00 UTC": "3024-02-01T10:00:00Z", "2024-02-01": "not a time in",
	})
	seconds := func(text []byte) (time.Time, error) { return scalar.ParseTimestampLayout(text, "02.01.2006 15:04:05") }
	check(t, asText(seconds, scalar.AppendTime), map[string]string{"31.12.2016 23:59:60": "2017-01-01T00:00:00Z", "32.12.2016 23:59:60": "not a time in"})
	millis := func(text []byte) (time.Time, error) { return scalar.ParseTimestampUnit(text, time.Millisecond) }
	check(t, asText(millis, scalar.AppendTime), map[string]string{
		"-1.5": "1969-12-31T23:59:59.9985Z", "253402300799999": "9999-12-31T23:59:59.999Z", "-62135596800000": "0001-01-01T00:00:00Z",
		"1.7e15": "outside", "1e30": "outside", "1e99": "outside", "1e-7": "finer",
	})
}

func TestDates(t *testing.T) {
	check(t, asText(scalar.ParseDate, scalar.AppendDate), map[string]string{
		"0001-01-01": "0001-01-01", "9999/12/31": "9999-12-31", "1969-12-31T00:00:00Z": "1969-12-31",
		"1900-02-29": "no such day", "2024-01-01 10:00": "not a date", "20240101": "not a date",
	})
}

func TestTimestampsRoundTripInAnyZone(t *testing.T) {
	random := rand.New(rand.NewPCG(3, 4))
	for range 5000 {
		nanos := int64(random.Uint64N(math.MaxUint64))
		zone := time.FixedZone("", (random.IntN(28*60)-14*60)*60)
		got, err := scalar.ParseTimestamp(time.Unix(0, nanos).In(zone).AppendFormat(nil, time.RFC3339Nano))
		require.NoError(t, err)
		require.Equal(t, nanos, got.UnixNano())
	}
}
