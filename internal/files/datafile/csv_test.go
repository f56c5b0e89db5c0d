package datafile

import (
	"encoding/json"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"golang.org/x/text/encoding/unicode"
)

const sales = "Name: string, qty: int64, price: decimal(10,3)"

func TestUntidyFilesReadAsCleanOnes(t *testing.T) {
	const clean = "Name,qty,price,note\nCafé €,1000,2.55,x\nNA,,1.234,\n"
	want := []string{`{"Name":"Café €","qty":1000,"price":2.55,"note":"x"}`, `{"Name":"NA","qty":null,"price":1.234,"note":null}`}
	swap := func(pairs ...string) string { return strings.NewReplacer(pairs...).Replace(clean) }
	utf16 := func(order unicode.Endianness) string {
		text, err := unicode.UTF16(order, unicode.UseBOM).NewEncoder().String(swap(",", "\t", "\n", "\r\n"))
		require.NoError(t, err)
		return text
	}
	for name, content := range map[string]string{
		"clean":            clean,
		"gzip":             gzipped(t, clean),
		"UTF-8 BOM":        "\ufeff" + clean,
		"UTF-16 LE":        utf16(unicode.LittleEndian),
		"UTF-16 BE":        utf16(unicode.BigEndian),
		"CRLF":             swap("\n", "\r\n"),
		"CR":               swap("\n", "\r"),
		"no last line end": strings.TrimSpace(clean),
		"semicolons":       swap(",", ";"),
		"pipes":            swap(",", "|"),
		"padded pipes":     swap(",", " | "),
		"padded quotes":    swap(",", ", ", "Café €", `"Café €"`, "qty", `"qty"`, "x", `"x"`),
		"sep line":         "sep=~\r\n" + swap(",", "~"),
		"decimal commas":   swap(",", ";", ".", ",", "1000", "1.000"),
		"quoted commas":    swap("2.55", `"2,55"`, "1.234", `"1,234"`),
		"thousands":        swap("1000", `"1,000"`),
		"header spelling":  swap("Name,qty,price,note", " NAME ,Qty,\u00a0price,note "),
		"titles":           "Sales, \"draft\"\nprice\n\n,,,\n" + clean,
		"quoted title":     "\"Sales\" draft\r" + clean,
		"empty rows":       swap("\n", "\n\n, ,,\n"),
		"empty columns":    swap("\n", ",,\n"),
		"empty margin":     "," + swap("\n", "\n,"),
		"total row":        clean + "Total,1000,3.784,\n",
		"code fence":       "```csv\n" + clean + "```\n",
		"Ctrl-Z":           clean + "\x1a",
		"currency":         swap("2.55", "$2.55", "1.234", "$ 1.234"),
		"short row":        swap("1.234,", "1.234"),
		"repeated header":  swap("\nNA", "\n\ufeffName,qty,price,note\nNA"),
		"spelt null":       swap(",,", ", #N/A ,"),
	} {
		for _, file := range []string{"sales.csv", "sales"} {
			values, _, err := read(t, file, sales, content)
			require.NoError(t, err, name)
			require.Equal(t, want, values, name)
		}
	}
}

func TestCells(t *testing.T) {
	for columnType, cells := range map[string]map[string]string{
		"float64": {
			"17850.0": "17850.0", "+5": "5", "007": "7", "-.5": "-0.5", "5.": "5", "1E-3": "1E-3", "1.234": "1.234",
			"0,123": "0.123", "1.234,5": "1234.5", "1,234.5": "1234.5", "1\u00a0234,5": "1234.5", "1,234,567": "1234567",
			"−5": "-5", "(1,234.50)": "-1234.50", "5-": "-5", "-$5": "-5", "$(5)": "-5", "5,5 €": "5.5", "１２": "12",
			"12,34,567": "1234567", "1.2E+11": "1.2E+11", "(-5)": `"(-5)"`, "5%": `"5%"`, "1,2,3": `"1,2,3"`, "12iii": `"12iii"`, "-": `"-"`, ".": `"."`, "null": "null", "NA": "null",
		},
		"int64":         {"228930314431312345": "228930314431312345", "1.5": "1.5", "1,234": "1234", "1e+11": "1e+11"},
		"bool":          {"TRUE": "true", "no": "false", "maybe": `"maybe"`},
		"timestamp(ms)": {"1700000000000": "1700000000000"},
		"timestamp":     {" 2020-01-02 03:04 ": `"2020-01-02 03:04"`, "2020": `"2020"`, "N/A": "null"},
		"string":        {"007": `"007"`, " a ": `" a "`, "NULL": `"NULL"`, "a\\\n\t": `"a\\\n\t"`, "": "null"},
		"list<int64>":   {"[1,2]": "[1,2]", "[1": `"[1"`},
	} {
		for cell, want := range cells {
			values, _, err := read(t, "a.csv", "v: "+columnType, "id,v\n1,\""+cell+"\"\n")
			require.NoError(t, err, cell)
			require.Equal(t, []string{`{"id":"1","v":` + want + "}"}, values)
		}
	}
}

func TestLinesAreThoseOfTheFile(t *testing.T) {
	values, lines, err := read(t, "a.csv", "a: string", "sep=,\rTitle\r\r,a,b\r0,\"x\ry\",1\r\r1,z,2")
	require.NoError(t, err)
	require.Equal(t, []string{`{"column_1":"0","a":"x\ny","b":"1"}`, `{"column_1":"1","a":"z","b":"2"}`}, values)
	require.Equal(t, []int{5, 8}, lines)
}

func TestFaultsNameLineAndFix(t *testing.T) {
	const header = "Title\nName,qty,price\n"
	for content, want := range map[string]string{
		"Title\nName,qty,prise\n":                           `a.csv:2: the header has no column "price": did you mean "prise"?`,
		"Name,qty\n":                                        "add it to the file",
		"ann,1,2\nbob,3,4\n":                                "if the file has no header",
		"Name,qty,price,QTY\n":                              `a.csv:1: columns 2 and 4 are both named "qty"`,
		header + "a,1,2,5\n":                                `a.csv:3: cell 4 holds "5", but the header ends at column 3`,
		header + "a,1,2\n\"b,1,2\nc,1,2\n":                  "a.csv:4: a quoted cell is never closed",
		header + "5\" disk,1,2\n":                           "a.csv:3: a cell that is not quoted holds a quote",
		header + "\x81,1,2\n":                               "a.csv:3: not UTF-8, perhaps Windows-1252",
		"Name;qty;price\na;1.000;2\n":                       `a.csv:2: column "qty": "1.000" could mean 1.000 or 1000`,
		header + "a,1,\"1,234\"\n":                          `"1,234" could mean 1234 or 1.234`,
		header + "a,1.2E+11,2\n":                            "has lost its last digits",
		header + "a,1,$2\nb,1,€2\n":                         `a.csv:4: column "price": "€2" is in €, but an earlier row is in $`,
		header + "a,1,2\nb,1,2\nTotal,,5\n":                 "a.csv:5: the last row looks like a total",
		header + "a,1,2\nb,2,2\nTotal,3,5\n":                "not all its numbers are sums",
		header + strings.Repeat(",", 4*sampleBytes):         "delimiters",
		"Name,qty,price" + strings.Repeat(",x", maxColumns): "the limit is 16384",
		"Name|qty|price\na|1.000|2,5\n":                     "could mean",
		"Name;qty;price\na;1.000;2,5\nb;1;.5":               "could mean",
	} {
		_, _, err := read(t, "a.csv", sales, content)
		require.ErrorContains(t, err, want)
	}
}

func TestALateDecimalCommaExposesAnEarlierGuess(t *testing.T) {
	_, _, err := read(t, "a.tsv", sales, "Name\tqty\tprice\n"+strings.Repeat(strings.Repeat("a", 1024)+"\t1.000\t2\n", sampleBytes/1024)+"b\t1\t2,5\n")
	require.ErrorContains(t, err, `"1.000" in an earlier row`)
}

func TestDataIsNotMistakenForTheHeader(t *testing.T) {
	_, _, err := read(t, "a.csv", "name: string", "key,value\nname,ann\nage,3\n")
	require.ErrorContains(t, err, `a.csv:1: the header has no column "name"`)

	values, _, err := read(t, "a.csv", "name: string", "name\nann\nbob;name\nname\n")
	require.NoError(t, err)
	require.Len(t, values, 3)
}

func TestAnyCSVGivesValidJSONOrAnError(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	pieces := []string{",", ",", ";", "\n", "\n", "\r", `"`, " ", "1", "0", "234", ".", "-", "e", "\\", "\x00", "\xe9", "sep=", "qty"}
	for range 1000 {
		content := []string{"", "Name,qty,price\n", "Name;qty;price\n"}[random.IntN(3)]
		for range random.IntN(20) {
			content += pieces[random.IntN(len(pieces))]
		}
		values, _, err := read(t, "a.csv", "qty: float64", content)
		if err != nil {
			require.ErrorContains(t, err, "a.csv:")
		}
		for _, value := range values {
			require.True(t, json.Valid([]byte(value)), "%q gave %s", content, value)
		}
	}
}
