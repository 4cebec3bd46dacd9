// Package predicate compiles and evaluates CEL expressions that say yes or no of a Kubernetes object.
package predicate

import (
	"errors"
	"fmt"
	"strings"
	"sync"

	"cel.dev/cel-go/cel"
	"cel.dev/cel-go/ext"
)

// costLimit bounds one evaluation. The API server has the same limit for a validation rule.
const costLimit = 1_000_000

// wholeObject is the variable for top-level fields that have none of their own.
const wholeObject = "self"

var (
	textFields    = []string{"apiVersion", "kind"}
	mappingFields = []string{"metadata", "spec", "status", "data"}
)

// ErrMissing says that an expression reads a field or a list item that the object does not have.
var ErrMissing = errors.New("a field is missing")

// environment is built on first use, so that a command without rules does not pay for it.
var environment = sync.OnceValues(func() (*cel.Env, error) {
	options := []cel.EnvOption{
		cel.OptionalTypes(),
		cel.CrossTypeNumericComparisons(true),
		ext.Strings(),
		cel.Variable(wholeObject, cel.DynType),
	}
	for _, name := range textFields {
		options = append(options, cel.Variable(name, cel.StringType))
	}
	for _, name := range mappingFields {
		options = append(options, cel.Variable(name, cel.DynType))
	}
	return cel.NewEnv(options...)
})

// Predicate is a compiled expression. It is safe from many goroutines.
type Predicate struct {
	source  string
	program cel.Program
}

// Compile refuses an expression that does not parse, uses an unknown name, or cannot be true or false. Its error is one line.
func Compile(source string) (*Predicate, error) {
	if strings.TrimSpace(source) == "" {
		return nil, errors.New("the expression is empty")
	}
	env, err := environment()
	if err != nil {
		return nil, err
	}
	checked, issues := env.Compile(source)
	if issues.Err() != nil {
		return nil, explain(issues.Errors()[0])
	}
	if result := checked.OutputType(); !result.IsAssignableType(cel.BoolType) {
		return nil, fmt.Errorf("the expression must be true or false, and is of type %s", result)
	}
	program, err := env.Program(checked, cel.CostLimit(costLimit))
	if err != nil {
		return nil, err
	}
	return &Predicate{source: source, program: program}, nil
}

func explain(fault *cel.Error) error {
	message := oneLine(strings.TrimSuffix(fault.Message, " (in container '')"))
	place := fmt.Sprintf("column %d", fault.Location.Column()+1)
	if line := fault.Location.Line(); line > 1 {
		place = fmt.Sprintf("line %d, %s", line, place)
	}
	if strings.HasPrefix(message, "undeclared reference") {
		message += "; fields start with " + strings.Join(mappingFields, ", ") + " or " + wholeObject + ", and text needs quotes"
	}
	return fmt.Errorf("at %s of the expression: %s", place, message)
}

// Source returns the expression as it was written.
func (p *Predicate) Source() string { return p.source }

// String returns the expression on one line.
func (p *Predicate) String() string { return oneLine(p.source) }

func oneLine(text string) string { return strings.Join(strings.Fields(text), " ") }

// Holds evaluates the expression. It returns false with any error.
func (p *Predicate) Holds(object map[string]any) (bool, error) {
	variables := map[string]any{wholeObject: object}
	for _, name := range textFields {
		variables[name], _ = object[name].(string)
	}
	for _, name := range mappingFields {
		variables[name] = object[name]
		if object[name] == nil {
			variables[name] = map[string]any{} // so that has(status.phase) works before there is a status
		}
	}
	result, _, err := p.program.Eval(variables)
	if err != nil && isMissing(err) {
		return false, fmt.Errorf("%w: %s", ErrMissing, strings.TrimPrefix(err.Error(), "no such key: "))
	}
	if err != nil {
		return false, err
	}
	holds, isBool := result.Value().(bool)
	if !isBool {
		return false, fmt.Errorf("it must be true or false, and is of type %s", result.Type().TypeName())
	}
	return holds, nil
}

// isMissing goes by the wording, since CEL exports no type for these errors.
func isMissing(err error) bool {
	return strings.HasPrefix(err.Error(), "no such key") || strings.HasPrefix(err.Error(), "index out of bounds")
}
