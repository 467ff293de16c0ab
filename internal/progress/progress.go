// Package progress lets long work tell whoever waits for it what it is doing.
package progress

import "context"

type key struct{}

// With returns a context whose long work calls tell.
func With(ctx context.Context, tell func(step string)) context.Context {
	return context.WithValue(ctx, key{}, tell)
}

// Say names a step that may take seconds or more.
func Say(ctx context.Context, step string) {
	if tell, ok := ctx.Value(key{}).(func(string)); ok {
		tell(step)
	}
}
