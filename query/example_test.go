package query_test

import (
	"context"
	"errors"
	"fmt"
	"log"

	"github.com/varve-stream/varve/query"
)

func ExampleNode_Get() {
	client, err := query.NewClient(query.Config{URLs: []string{"http://localhost:8080"}})
	if err != nil {
		log.Fatal(err)
	}
	defer client.Close()
	answer, err := client.Node("totals").Get(context.Background(), "JFK")
	if errors.Is(err, query.ErrNotFound) {
		fmt.Println("no flights yet")
		return
	}
	var rows []struct{ Flights int64 }
	if err = errors.Join(err, answer.Decode(&rows)); err != nil {
		log.Fatal(err)
	}
	fmt.Println(rows[0].Flights)
}
