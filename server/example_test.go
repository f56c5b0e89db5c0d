package server_test

import (
	"context"
	"fmt"
	"log"

	"github.com/varve-stream/varve/runner"
	"github.com/varve-stream/varve/server"
)

func ExampleListen() {
	var group *runner.GroupRunner // from runner.NewGroupRunner
	s, err := server.Listen(server.Config{Address: "8080"})
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println("the dashboard is at", s.URL())
	if err := s.Run(context.Background(), group); err != nil {
		log.Fatal(err)
	}
}
