package scalar

import (
	"cmp"
	"errors"
	"slices"
	"strings"

	"github.com/varve-stream/varve/internal/engine/expr"
	"github.com/varve-stream/varve/internal/engine/sql/rel"
)

// function is one signature of an operator or a function, such as "left(text, bigint) text". A parameter "any" takes
// an argument as it is, and the last may repeat, with "...". Where arguments suit several equally, the first is taken.
type function struct {
	signature string
	body
}

type table []function

// add takes a signature for each of the classes, which it calls T.
func (t *table) add(signature string, b body, classes ...class) {
	for _, c := range classes {
		*t = append(*t, function{strings.ReplaceAll(signature, "T", string(c)), b})
	}
}

// body is what a function does.
type body struct {
	// check, if any, gets a new call with its arguments converted. It may change the call, or return another in its place.
	check func(call *rel.Expr) (*rel.Expr, error)
	// tree is nil if check always replaces the call.
	tree func(call *rel.Expr, args []*expr.Tree) *expr.Tree
	// isSafe says that it fails for no row.
	isSafe bool
	// parsers has an entry for each argument of a kernel, which is nil unless the argument is text that must be read, as a pattern is.
	parsers []func(string) error
}

func (b body) checked(check func(*rel.Expr) (*rel.Expr, error)) body {
	b.check = check
	return b
}

func (b body) safe() body {
	b.isSafe = true
	return b
}

type overload struct {
	body
	params  []class
	repeats bool
	result  class
}

const anything class = "any"

var builtin = map[string][]overload{}

func init() {
	for _, f := range slices.Concat(logicFunctions, comparisons(), arithmetic(), mathFunctions(), textFunctions, patternFunctions,
		intervalFunctions, timeFunctions(), jsonFunctions(), listFunctions()) {
		name, rest, _ := strings.Cut(f.signature, "(")
		params, result, _ := strings.Cut(rest, ") ")
		params, repeats := strings.CutSuffix(params, "...")
		o := overload{f.body, rel.Map(strings.Fields(strings.ReplaceAll(params, ",", "")), func(p string) class { return class(p) }), repeats, class(result)}
		builtin[name] = append(builtin[name], o)
	}
}

// typeOf reads a class of a signature.
func typeOf(c class) rel.Type {
	if item, isList := strings.CutSuffix(string(c), "[]"); isList {
		return listOf(held[class(item)])
	}
	return held[c]
}

func (o overload) param(i int) class { return o.params[min(i, len(o.params)-1)] }

// fit counts the arguments that need no conversion. It is negative if one does not suit.
func (o overload) fit(args []*rel.Expr) (exact int) {
	if len(args) < len(o.params) || len(args) > len(o.params) && !o.repeats {
		return -1
	}
	for i, arg := range args {
		switch p, c := o.param(i), classOf(arg.Type); {
		case p == c || string(p) == typeName(arg.Type):
			exact++
		case p != anything && (p == array || !widens(c, p)):
			return -1
		}
	}
	return exact
}

// resolve gives the same answer before and after the arguments are converted.
func resolve(name string, args []*rel.Expr) (best overload, found bool) {
	most := -1
	for _, o := range builtin[name] {
		if fit := o.fit(args); fit > most {
			best, most = o, fit
		}
	}
	return best, most >= 0
}

// Call checks a call of an operator or a function, and converts its arguments. The package's comment has the spellings.
func Call(name string, at int, args ...*rel.Expr) (*rel.Expr, error) {
	e, err := call(name, at, args)
	return e, placed(at, err)
}

// placed gives an error a place, unless it has one.
func placed(at int, err error) error {
	if err == nil || errors.As(err, new(*rel.Error)) {
		return err
	}
	return rel.Errorf(at, "%v", err)
}

func call(name string, at int, args []*rel.Expr) (e *rel.Expr, err error) {
	e = &rel.Expr{Kind: rel.Call, Name: name, Args: slices.Clone(args), At: at}
	if f := registered(name); f != nil {
		return f.check(e)
	}
	o, found := resolve(name, args)
	if !found {
		return nil, unsuited(name, args)
	}
	e.Type = typeOf(o.result)
	for i, arg := range args {
		if e.Args[i], err = coerce(arg, o.param(i)); err != nil {
			return nil, err
		}
		if constant, ok := e.Args[i].Value.(string); ok && i < len(o.parsers) && o.parsers[i] != nil {
			if err := o.parsers[i](constant); err != nil {
				return nil, placed(cmp.Or(arg.At, at), err)
			}
		}
	}
	if o.check != nil {
		if e, err = o.check(e); err != nil {
			return nil, err
		}
	}
	return compute(e), nil
}

// apply is for a call whose arguments are known to suit it.
func apply(name string, t rel.Type, args ...*rel.Expr) *rel.Expr {
	e := rel.Apply(name, t, args...)
	e.At = args[0].At
	return compute(e)
}

// rewritten is a function that is spelt with others.
func rewritten(as func(call *rel.Expr) (*rel.Expr, error)) body { return body{check: as} }

// alias calls a function, with more arguments after those given.
func alias(name string, more ...*rel.Expr) body {
	return rewritten(func(e *rel.Expr) (*rel.Expr, error) { return call(name, e.At, slices.Concat(e.Args, more)) })
}

// swapped calls a function with its two arguments the other way round.
func swapped(name string) body {
	return rewritten(func(e *rel.Expr) (*rel.Expr, error) { return Call(name, e.At, e.Args[1], e.Args[0]) })
}

// negated is NOT of a function.
func negated(name string) body {
	return rewritten(func(e *rel.Expr) (*rel.Expr, error) {
		test, err := call(name, e.At, e.Args)
		if err != nil {
			return nil, err
		}
		return Call(rel.Not, e.At, test)
	})
}

func refused(reason string) body {
	return rewritten(func(*rel.Expr) (*rel.Expr, error) { return nil, errors.New(reason) })
}

// constantText reads an argument that decides what a call is.
func constantText(e *rel.Expr, what string) (string, error) {
	value, ok := e.Value.(string)
	if !ok {
		return "", rel.Errorf(e.At, "%s must be a constant other than NULL", what)
	}
	return value, nil
}
