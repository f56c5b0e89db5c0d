package scalar

import (
	"errors"
	"fmt"
	"reflect"
	"slices"
	"strings"
	"sync"

	"github.com/varve-stream/varve/internal/encoding/rowtype"
	"github.com/varve-stream/varve/internal/engine/expr"
	"github.com/varve-stream/varve/internal/engine/sql/rel"
)

// goFunction is a user's. Its parameters and its result are each the fields of a struct, which rowtype maps to columns.
type goFunction struct {
	fn                   reflect.Value
	params, result       reflect.Type
	paramsRow, resultRow *rowtype.Type
}

var goFunctions sync.Map

func registered(name string) *goFunction {
	found, _ := goFunctions.Load(name)
	f, _ := found.(*goFunction)
	return f
}

// CallsGo reports whether an expression calls a function that has been registered.
func CallsGo(e *rel.Expr) bool {
	return e.Has(func(part *rel.Expr) bool { return part.Kind == rel.Call && registered(part.Name) != nil })
}

func registeredNames() (names []string) {
	for name := range goFunctions.Range {
		names = append(names, name.(string))
	}
	return names
}

// Register makes a Go function a scalar function of every query. It returns one value, and perhaps an error, which fails
// the row, as a panic does. A null argument gives null without a call, unless its parameter is a pointer.
func Register(name string, fn any) error {
	name = strings.ToLower(name)
	f, err := newGoFunction(fn)
	switch {
	case !identifier.MatchString(name):
		err = errors.New("a name is letters, digits and underscores, and starts with no digit")
	case builtin[name] != nil || IsAggregate(name) || slices.Contains(slices.Concat(clockNames, diceNames, syntaxNames), name):
		err = errors.New("SQL already has that name: choose another")
	case err == nil:
		if _, isTaken := goFunctions.LoadOrStore(name, f); isTaken {
			err = errors.New("it is already registered")
		}
	}
	if err != nil {
		return fmt.Errorf("registering the function %q: %w", name, err)
	}
	return nil
}

// syntaxNames are called like functions, and are the binder's.
var syntaxNames = strings.Fields(`cast fail exists any all row trim grouping tumble hop session as_of lookup
	row_number rank dense_rank percent_rank cume_dist ntile lag lead first_value last_value nth_value`)

func newGoFunction(fn any) (f *goFunction, err error) {
	f = &goFunction{fn: reflect.ValueOf(fn)}
	if f.fn.Kind() != reflect.Func || f.fn.IsNil() {
		return nil, fmt.Errorf("%T is not a function", fn)
	}
	t := f.fn.Type()
	if t.IsVariadic() || t.NumOut() != 1 && (t.NumOut() != 2 || t.Out(1) != reflect.TypeFor[error]()) {
		return nil, fmt.Errorf("%s must have a fixed number of parameters, and return a value or a value and an error", t)
	}
	var params []reflect.StructField
	for i := range t.NumIn() {
		params = append(params, reflect.StructField{Name: fmt.Sprint("Parameter", i+1), Type: t.In(i)})
	}
	f.params, f.result = reflect.StructOf(params), reflect.StructOf([]reflect.StructField{{Name: "Result", Type: t.Out(0)}})
	if f.paramsRow, err = rowtype.Of(f.params, ""); err == nil {
		f.resultRow, err = rowtype.Of(f.result, "")
	}
	return f, err
}

func (f *goFunction) check(e *rel.Expr) (_ *rel.Expr, err error) {
	params := f.paramsRow.Schema
	mismatch := fmt.Errorf("cannot call %s(%s): it is %s", e.Name, strings.Join(rel.Map(e.Args, func(arg *rel.Expr) string { return typeName(arg.Type) }), ", "), f.fn.Type())
	if len(e.Args) != len(params) {
		return nil, mismatch
	}
	for i, arg := range e.Args {
		if e.Args[i] = Output(arg); is(arg, unknown) {
			if e.Args[i], err = convert(arg, rel.Type{Type: params[i].Type}); err != nil {
				return nil, err
			}
		}
	}
	if _, err := f.newReader(e); err != nil {
		return nil, mismatch
	}
	e.Type = rel.Type{Type: f.resultRow.Schema[0].Type}
	return e, nil
}

func (f *goFunction) newReader(e *rel.Expr) (*rowtype.Reader, error) {
	given := slices.Clone(f.paramsRow.Schema)
	for i, arg := range e.Args {
		given[i].Type = arg.Type.Type
	}
	return f.paramsRow.NewReader(given)
}

func (f *goFunction) open(e *rel.Expr) expr.RowFunc {
	reader, _ := f.newReader(e) // It was checked.
	params, result := reflect.New(f.params).Elem(), reflect.New(f.result).Elem()
	var args []reflect.Value
	for i := range e.Args {
		args = append(args, params.Field(i))
	}
	return func(out *column, in []*column, row int) (err error) {
		for i, arg := range args {
			if in[i].IsNull(row) && arg.Kind() != reflect.Pointer {
				out.AppendNull()
				return nil
			}
		}
		defer func() {
			if cause := recover(); cause != nil {
				err = fmt.Errorf("the function panicked: %v", cause)
			}
		}()
		params.SetZero()
		if err := reader.Read(in, row, params); err != nil {
			return err
		}
		results := f.fn.Call(args)
		if len(results) > 1 && !results[1].IsNil() {
			return results[1].Interface().(error)
		}
		result.Field(0).Set(results[0])
		return f.resultRow.Write(result, []*column{out})
	}
}
