package admin

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"sync"
)

// A call is something that an engine does by itself, for whichever engine of its bus the operator has asked.
type call[In, Out any] struct {
	name string
	do   func(*Admin, context.Context, In) (Out, error)
}

// calls has every call by its name, with JSON in and out.
var calls = map[string]func(*Admin, context.Context, json.RawMessage) (any, error){}

func newCall[In, Out any](name string, do func(*Admin, context.Context, In) (Out, error)) call[In, Out] {
	calls[name] = func(a *Admin, ctx context.Context, encoded json.RawMessage) (any, error) {
		var in In
		if err := json.Unmarshal(encoded, &in); err != nil {
			return nil, err
		}
		return do(a, ctx, in)
	}
	return call[In, Out]{name, do}
}

type callRequest[T any] struct {
	Call string `json:"call"`
	By   string `json:"by"`
	In   T      `json:"in"`
}

type callAnswer[T any] struct {
	Error string `json:"error,omitempty"`
	Out   T      `json:"out"`
}

// An unreachable error says that an engine gave no answer. It may have acted all the same.
type unreachable struct {
	engine string
	cause  error
}

func (u unreachable) Error() string {
	return fmt.Sprintf("%s cannot be reached: %v", u.engine, u.cause)
}

func isUnreachable(err error) bool {
	_, is := errors.AsType[unreachable](err)
	return is
}

// at makes the call on one engine, which may be this one.
func (c call[In, Out]) at(ctx context.Context, a *Admin, engineName string, in In) (Out, error) {
	if engineName == a.Engine.Self.Name {
		return c.do(a, ctx, in)
	}
	request, _ := json.Marshal(callRequest[In]{c.name, operatorOf(ctx), in}) // plain structs always encode
	encoded, err := a.Peers.Call(ctx, engineName, request)
	var answer callAnswer[Out]
	if err == nil {
		err = json.Unmarshal(encoded, &answer)
	}
	if err != nil {
		return answer.Out, unreachable{engineName, err}
	} else if answer.Error != "" {
		return answer.Out, errors.New(answer.Error)
	}
	return answer.Out, nil
}

// A part is one engine's answer.
type part[Out any] struct {
	engine string
	out    Out
	err    error
}

// everywhere makes the call on every engine of the bus at once.
func (c call[In, Out]) everywhere(ctx context.Context, a *Admin, in In) []part[Out] {
	return onEach(a, func(name string) (Out, error) { return c.at(ctx, a, name, in) })
}

func onEach[Out any](a *Admin, ask func(engineName string) (Out, error)) []part[Out] {
	engines := a.Engine.Bus().Engines
	parts := make([]part[Out], len(engines))
	var asking sync.WaitGroup
	for i, e := range engines {
		parts[i].engine = e.Name
		asking.Go(func() { parts[i].out, parts[i].err = ask(e.Name) })
	}
	asking.Wait()
	return parts
}

// Answer answers another engine's call.
func (a *Admin) Answer(ctx context.Context, encoded []byte) []byte {
	var request callRequest[json.RawMessage]
	var answer callAnswer[any]
	err := json.Unmarshal(encoded, &request)
	if do := calls[request.Call]; err == nil && do == nil {
		err = fmt.Errorf("%s does not know the call %q: it runs another version of Busway", a.Engine.Self.Name, request.Call)
	} else if err == nil {
		answer.Out, err = do(a, WithOperator(ctx, request.By), request.In)
	}
	if err != nil {
		answer.Error = err.Error()
	}
	encoded, _ = json.Marshal(answer)
	return encoded
}
