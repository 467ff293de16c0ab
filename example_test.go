package creel_test

import (
	"context"
	"fmt"
	"log"
	"os"

	"github.com/creel/creel"
)

func Example() {
	runtime, err := creel.Open(creel.Options{})
	if err != nil {
		log.Fatal(err)
	}
	defer runtime.Close()
	ctx, session := context.Background(), runtime.Session(creel.Selection{Workspace: "."})

	// A tool call, as a model would make it.
	fmt.Println(session.Call(ctx, "read", []byte(`{"path": "go.mod", "limit": 1}`)).Text())

	// A command with its streams attached.
	process, err := session.Start(ctx, creel.Command{Args: []string{"go", "vet", "./..."}, Stdout: os.Stdout, Stderr: os.Stderr})
	if err != nil {
		fmt.Println(err)
		return
	}
	exit, err := process.Wait()
	fmt.Println(exit.Code, err)
}
