package mediation

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"

	"cel.dev/cel-go/cel"
	"cel.dev/cel-go/common"
	"cel.dev/cel-go/common/ast"
	"cel.dev/cel-go/common/operators"
	"cel.dev/cel-go/common/overloads"
	"cel.dev/cel-go/common/types"
	"cel.dev/cel-go/common/types/ref"
	"cel.dev/cel-go/ext"
)

// environment is built on first use, so that a process with no mediations does not pay for it.
var environment = sync.OnceValues(func() (*cel.Env, error) {
	options := []cel.EnvOption{
		// The version is fixed because each function that is not linear needs a price.
		ext.Strings(ext.StringsVersion(5)),
		cel.OptionalTypes(),
		cel.CrossTypeNumericComparisons(true),
		cel.ParserExpressionSizeLimit(MaxExpressionLength),
		cel.ASTValidators(cel.ValidateDurationLiterals(), cel.ValidateTimestampLiterals()),
	}
	for name, v := range variables() {
		options = append(options, cel.Variable(name, v.celType))
	}
	return cel.NewEnv(options...)
})

type expression struct {
	program cel.Program
	source  *ast.SourceInfo
	slots   int // that its meters need for operands
}

func compileExpression(text string, a *action) (*expression, error) {
	if strings.TrimSpace(text) == "" {
		return nil, a.mismatch("no expression")
	}
	env, err := environment()
	if err != nil {
		return nil, err
	}
	parsed, issues := env.Parse(text)
	if issues.Err() != nil {
		return nil, firstIssue(issues)
	}
	allowNullBranches(parsed.NativeRep())
	checked, issues := env.Check(parsed)
	if issues.Err() != nil {
		return nil, firstIssue(issues)
	}

	t := checked.OutputType()
	if t.TypeName() == types.OptionalType.TypeName() {
		t = t.Parameters()[0]
	}
	if t.Kind() != types.DynKind && !slices.Contains(a.kinds, t.Kind()) {
		return nil, located(common.NewLocation(1, 0), a.mismatch(cel.FormatCELType(t)).Error())
	}

	w, err := rewrite(checked.NativeRep())
	if err != nil {
		return nil, err
	}
	program, err := env.Program(checked, cel.CustomDecoratorV2(w.decorate), cel.EvalOptions(cel.OptOptimize))
	if err != nil {
		return nil, located(common.NewLocation(1, 0), err.Error())
	}
	return &expression{program: program, source: checked.NativeRep().SourceInfo(), slots: w.slots}, nil
}

// allowNullBranches makes `c ? 'x' : null` mean `c ? 'x' : dyn(null)`, since CEL wants both branches of one type.
func allowNullBranches(tree *ast.AST) {
	factory, id := ast.NewExprFactory(), ast.MaxID(tree)
	ast.PostOrderVisit(tree.Expr(), ast.NewExprVisitor(func(e ast.Expr) {
		if e.Kind() != ast.CallKind || e.AsCall().FunctionName() != operators.Conditional {
			return
		}
		for _, branch := range e.AsCall().Args()[1:] {
			if _, null := branch.AsLiteral().(types.Null); null {
				id++
				branch.SetKindCase(factory.NewCall(branch.ID(), overloads.TypeConvertDyn, factory.NewLiteral(id, types.NullValue)))
			}
		}
	}))
}

// firstIssue leaves out the later issues, which mostly follow from the first.
func firstIssue(issues *cel.Issues) error {
	first := issues.Errors()[0]
	return located(first.Location, strings.TrimSuffix(first.Message, " (in container '')"))
}

// located returns an error of one short line, whatever part of a message the problem quotes.
func located(at common.Location, problem string) error {
	const longest = 300
	if len(problem) > longest {
		problem = problem[:longest] + "…"
	}
	problem = strings.Join(strings.Fields(strings.ToValidUTF8(problem, "")), " ")
	switch {
	case at.Line() < 1:
		return errors.New(problem)
	case at.Line() == 1:
		return fmt.Errorf("column %d: %s", max(at.Column(), 0)+1, problem)
	}
	return fmt.Errorf("line %d, column %d: %s", at.Line(), max(at.Column(), 0)+1, problem)
}

// evaluate returns an expression's value, or nil and an error. An optional gives what it holds, or null.
func (r *run) evaluate(e *expression) (ref.Val, error) {
	r.budget = MaxCost
	if len(r.slots) < e.slots {
		r.slots = make([]ref.Val, e.slots)
	}
	v, _, err := e.program.Eval(&r.frame)
	if err != nil {
		return nil, e.explain(err, r.fault)
	}
	if optional, ok := v.(*types.Optional); ok {
		if !optional.HasValue() {
			return types.NullValue, nil
		}
		return optional.GetValue(), nil
	}
	return v, nil
}

func (e *expression) explain(err, fault error) error {
	if fault != nil {
		return fault
	}
	var at common.Location = common.NoLocation
	if failure, ok := errors.AsType[*types.Err](err); ok {
		at = e.source.GetStartLocation(failure.NodeID())
	}
	problem := err.Error()
	if strings.HasPrefix(problem, "no such overload") {
		problem += " (an operand is null, or of the wrong type)"
	}
	return located(at, problem)
}
