package pipeline

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"golang.org/x/text/encoding/unicode"

	"github.com/varve-stream/varve/internal/engine/exec"
)

const retail = `name: retail
on_error: dead_letter        # or fail, or skip
nodes:
  sales:
    source:
      topic: sales
      format: json
      columns:
        InvoiceNo: string
        Quantity: int64
        UnitPrice: decimal(10,3)
        InvoiceDate: timestamp
        CustomerID: int64
      partitioned_by: [CustomerID]
  known:
    from: sales
    filter: CustomerID != nil
  priced:
    from: known
    derive:
      amount: Quantity * UnitPrice
  totals:
    from: priced
    aggregate:
      by: [CustomerID]
      values:
        lines: count()
        total: sum(amount)
  out:
    from: totals
    sink: {topic: spend, key: [CustomerID]}
`

func edited(edits ...string) []byte { return []byte(strings.NewReplacer(edits...).Replace(retail)) }

func TestRetailInEveryEncoding(t *testing.T) {
	windows := strings.ReplaceAll(retail, "\n", "\r\n")
	texts := []string{retail, "\ufeff" + retail, windows, "---\n" + retail + "---\n", strings.ReplaceAll(retail, ": ", ":\t")}
	for _, order := range []unicode.Endianness{unicode.LittleEndian, unicode.BigEndian} {
		text, err := unicode.UTF16(order, unicode.UseBOM).NewEncoder().String(windows)
		require.NoError(t, err)
		texts = append(texts, text)
	}
	for i, text := range texts {
		plan, err := Compile("p.yaml", []byte(text))
		require.NoError(t, err, i)
		require.Equal(t, []string{"retail-dead-letters", "spend"}, plan.Outputs)
		require.Equal(t, "CustomerID: int64, lines: int64, total: decimal(38,3)", plan.Nodes()[3].Columns.String())
	}
}

func TestCommasInsideFlowStyle(t *testing.T) {
	plan, err := Compile("p.yaml", []byte(`name: job
nodes:
  in: {source: {topic: in, columns: {a: decimal(10,2), b: decimal(12,2), c: [decimal(5, 1)], d: {e: date(Jan 2, 2006)}}}}
  more: {from: in, derive: {f: decimal(a, 9, 1), g: decimal(b, 9, 1)}}`))
	require.NoError(t, err)
	require.Equal(t, "a: decimal(10,2), b: decimal(12,2), c: list<decimal(5,1)>, d: struct<e: date(Jan 2, 2006)>, f: decimal(9,1), g: decimal(9,1)",
		plan.Nodes()[1].Columns.String())
}

func TestEveryMistakeIsReportedOnce(t *testing.T) {
	const filter, sink = "filter: CustomerID != nil", "sink: {topic: spend, key: [CustomerID]}"
	doubling := "InvoiceNo: &t0 string"
	for i := range 30 {
		doubling += fmt.Sprintf("\n        c%d: &t%d {a: *t%[1]d, b: *t%[1]d}", i, i+1)
	}
	// Each mistake is a pattern for what follows the file's name.
	for name, c := range map[string]struct{ edits, mistakes []string }{
		"misspelt name":  {[]string{"name:", "nme:"}, []string{`1: .*did you mean "name"`}},
		"misspelt nodes": {[]string{"nodes:", "node:"}, []string{`3: .*did you mean "nodes"`}},
		"name as a list": {[]string{"name: retail", "name: [a]"}, []string{`1: name takes one value`}},
		"no name":        {[]string{"name: retail\n", "", "dead_letter", "dead-letter"}, []string{`1: .*"dead_letter"`, `1: .*needs a name`}},
		"a bad type, and others": {
			[]string{"Quantity: int64", "Quantity: int", "CustomerID != nil", "CustomerId != nil", "topic: spend", "topik: spend"},
			[]string{`10: node "sales": .*did you mean "int64"`, `17: node "known": .*did you mean "CustomerID"`, `31: node "out": .*did you mean "topic"`},
		},
		"a bad key type":   {[]string{"CustomerID: int64", "CustomerID: [lng]", "count()", "cuont()"}, []string{`13: .*unknown type`, `27: node "totals": .*"count"`}},
		"a bad summed one": {[]string{"Quantity: int64", "Quantity: int", "Quantity * UnitPrice", "1", "sum(amount)", "sum(Quantity)"}, []string{`10: `}},
		"a bad expression": {[]string{"Quantity * UnitPrice", "Quantity * InvoiceNo"}, []string{`21: node "priced": `}},
		"several lines":    {[]string{filter, "filter: |\n      Quantity > 0 &&\n      Quantity >"}, []string{`17: node "known": `}},
		"not a condition":  {[]string{filter, "filter: Quantity"}, []string{`17: .*true or false`}},
		"a tag":            {[]string{filter, "filter: !done"}, []string{`17: .*in quotes`}},
		"a lone !":         {[]string{filter, "filter: ! (Quantity > 0)"}, []string{`17: .*in quotes`}},
		"split quotes":     {[]string{filter, `derive: {x: replace(InvoiceNo, "InvoiceNo", InvoiceNo)}`}, []string{`17: .*put all of it in quotes`}},
		"a merge key":      {[]string{"InvoiceNo: string", "<<: {a: string}"}, []string{`9: .*<< is not supported`}},
		"an endless type":  {[]string{"InvoiceNo: string", "InvoiceNo: &t {a: *t, b: *t}"}, []string{`9: .*too large`}},
		"a doubling type":  {[]string{"InvoiceNo: string", doubling}, []string{`\d+: .*too large`}},
		"a repeated key":   {[]string{"InvoiceNo", "Quantity"}, []string{`10: .*already on line 9`}},
		"two steps":        {[]string{filter, filter + "\n    select: a"}, []string{`15: .*filter and select`}},
		"an unknown input": {[]string{"from: known", "from: knwn"}, []string{`19: node "priced": .*did you mean "known"`}},
		"a cycle":          {[]string{"from: sales", "from: priced"}, []string{`19: .*cycle`}},
		"summed text":      {[]string{"sum(amount)", "sum(InvoiceNo)"}, []string{`28: .*needs a number`}},
		"counted updates":  {[]string{sink, "dedupe: {by: CustomerID}"}, []string{`31: .*its input is a table`}},
		"raw updates":      {[]string{"key: [CustomerID]", "raw: true"}, []string{`31: .*remove raw`}},
		"a loop":           {[]string{"topic: spend", "topic: sales"}, []string{`31: .*would loop`}},
		"shared state":     {[]string{sink, sink + "\n    renamed_from: totals\ndrop_state: known"}, []string{`32: .*still a node`, `33: .*still a node`}},
		"two documents":    {[]string{sink, sink + "\n---\nname: b"}, []string{` .*more than one`}},
		"nothing":          {[]string{retail, "# nothing"}, []string{` the file is empty`}},
	} {
		t.Run(name, func(t *testing.T) {
			_, err := Compile("p.yaml", edited(c.edits...))
			require.Error(t, err)

			// Further lines of a mistake are indented.
			mistakes := strings.Split(strings.ReplaceAll(err.Error(), "\n    ", " "), "\n")
			require.Len(t, mistakes, len(c.mistakes))
			for i, want := range c.mistakes {
				require.Regexp(t, `^p\.yaml:`+want, mistakes[i])
			}
		})
	}
}

func FuzzCompile(f *testing.F) {
	f.Add([]byte(retail))
	f.Add([]byte("{name: j, nodes: {a: &a {source: {topic: t, columns: &c {x: [decimal(3,1)], y: {z: *c}}}}, b: *a, m: {from: [a, b], merge: {}}}}"))
	f.Add([]byte("\xff\xfen\x00:\x00 \x00!\x00"))
	f.Fuzz(func(t *testing.T, text []byte) {
		plan, err := Compile("p.yaml", text)
		if err != nil {
			require.True(t, strings.HasPrefix(err.Error(), "p.yaml:"), err)
			return
		}
		_, err = exec.Open(plan, exec.Environment{})
		require.NoError(t, err, "what compiles must run")
	})
}
