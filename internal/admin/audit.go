package admin

import "context"

type operatorKey struct{}

// WithOperator returns a context in which actions are logged as those of the given person.
func WithOperator(ctx context.Context, who string) context.Context {
	return context.WithValue(ctx, operatorKey{}, who)
}

func operatorOf(ctx context.Context) string {
	who, _ := ctx.Value(operatorKey{}).(string)
	return who
}

// audit logs an action that has changed something, on the engine where it did.
func (a *Admin) audit(ctx context.Context, action string, details ...any) {
	a.Engine.Log.Info("operator action", append([]any{"action", action, "by", operatorOf(ctx)}, details...)...)
}
