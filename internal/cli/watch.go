package cli

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"slices"
	"time"

	"github.com/spf13/cobra"

	"github.com/creel/creel"
	"github.com/creel/creel/internal/approval"
	"github.com/creel/creel/internal/gateway"
)

// redialPause is how often a watcher looks for the next gateway. It starts none itself,
// which would undo `creel gateway stop`.
const redialPause = 100 * time.Millisecond

func (a *app) watchCommand() *cobra.Command {
	return a.withJSON(&cobra.Command{
		Use: "watch", Short: "Be an approver: show each request, and ask about it on a terminal", Args: exactArgs(0),
		Example: "  creel approvals watch\n  creel approvals watch --json",
		RunE: a.untilInterrupted(func(ctx context.Context, client *gateway.Client) error {
			ctx, stop := context.WithCancel(ctx)
			defer stop()
			leave, err := approval.Attend(ctx, client.State.Own)
			if err != nil {
				return err
			}
			defer leave()
			w := &watcher{client: client, json: a.json, asks: !a.json && personAtHand(), stop: stop, open: map[string]context.CancelFunc{}}
			if !a.json {
				fmt.Println("Waiting for requests. Ctrl-C ends this.")
			}
			return w.watch(ctx)
		}),
	})
}

// changePause follows a question that was taken back, so that an answer which was on its
// way does not land on the next one.
const changePause = time.Second

type watcher struct {
	client     *gateway.Client
	json, asks bool
	stop       func()
	// open holds the requests that have been shown, with what takes back each question.
	open map[string]context.CancelFunc
	// asked is closed when the last question in line is over.
	asked chan struct{}
}

func (w *watcher) watch(ctx context.Context) error {
	conn, err := gateway.Connect(ctx, w.client.State)
	for ctx.Err() == nil {
		if err == nil {
			w.follow(ctx, conn)
		} else if !errors.Is(err, gateway.ErrNotRunning) {
			return err
		}
		select {
		case <-ctx.Done():
		case <-time.After(redialPause):
			conn, err = gateway.Dial(ctx, w.client.State)
		}
	}
	return nil
}

func (w *watcher) follow(ctx context.Context, conn *gateway.Conn) {
	defer context.AfterFunc(ctx, conn.Close)()
	if w.dropEnded(ctx, conn) != nil || conn.Subscribe(ctx, func(request creel.Approval) { w.hear(ctx, &request) }) != nil {
		conn.Close() // it is stopping, and the next one is asked
	}
	<-conn.Closed()
}

// dropEnded takes back the questions whose requests ended while there was no connection.
func (w *watcher) dropEnded(ctx context.Context, conn *gateway.Conn) error {
	var pending []creel.Approval
	if err := conn.Call(ctx, gateway.MethodPending, nil, &pending); err != nil {
		return err
	}
	for id := range w.open {
		if !isAmong(pending, id) {
			w.drop(id, "it no longer waits")
		}
	}
	return nil
}

func (w *watcher) drop(id, why string) {
	w.open[id]()
	if delete(w.open, id); !w.json {
		fmt.Printf("Request %s: %s.\n", id, why)
	}
}

func (w *watcher) hear(ctx context.Context, request *creel.Approval) {
	_, shown := w.open[request.ID]
	switch {
	case request.Answer != nil && shown:
		w.drop(request.ID, request.Answer.Decision)
		return
	case request.Answer != nil || shown:
		return
	}
	open, takeBack := context.WithCancel(ctx)
	switch w.open[request.ID] = takeBack; {
	case w.json:
		if json.NewEncoder(os.Stdout).Encode(listed(*request)) != nil {
			w.stop()
		}
	case !w.asks:
		printRequest(request)
	default:
		before, asked := w.asked, make(chan struct{})
		w.asked = asked
		go func() {
			defer close(asked)
			if before != nil {
				<-before
			}
			w.ask(open, request)
		}()
	}
}

// ask asks again after an answer that could not be taken, as when no rule can be saved.
func (w *watcher) ask(open context.Context, request *creel.Approval) {
	for open.Err() == nil {
		params := gateway.ResolveParams{ID: request.ID, Answer: askAtTerminal(open, request)}
		if params.Decision == "" {
			if open.Err() == nil {
				w.stop() // the input has ended
			} else {
				time.Sleep(changePause)
			}
			return
		}
		var resolution gateway.Resolution
		if err := w.client.Call(context.WithoutCancel(open), gateway.MethodResolve, params, &resolution); err != nil {
			warn(err.Error())
			if w.stillWaits(open, request.ID) {
				continue
			}
		} else if failure := resolution.Approval.Failure; failure != nil {
			warn("the command did not start: " + failure.Error())
		}
		return
	}
}

func (w *watcher) stillWaits(ctx context.Context, id string) bool {
	var pending []creel.Approval
	return w.client.Call(ctx, gateway.MethodPending, nil, &pending) == nil && isAmong(pending, id)
}

func isAmong(requests []creel.Approval, id string) bool {
	return slices.ContainsFunc(requests, func(request creel.Approval) bool { return request.ID == id })
}
