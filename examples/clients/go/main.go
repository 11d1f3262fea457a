// Hello sends a persistent message to orders, and receives one.
package main

import (
	"context"
	"fmt"
	"log"
	"os"

	"github.com/Azure/go-amqp"
)

func main() {
	ctx := context.Background()
	conn, err := amqp.Dial(ctx, os.Args[1], nil)
	check(err)
	session, err := conn.NewSession(ctx, nil)
	check(err)

	sender, err := session.NewSender(ctx, "orders", nil)
	check(err)
	check(sender.Send(ctx, &amqp.Message{Header: &amqp.MessageHeader{Durable: true, Priority: 4}, Value: "hello"}, nil))

	receiver, err := session.NewReceiver(ctx, "orders", nil)
	check(err)
	message, err := receiver.Receive(ctx, nil)
	check(err)
	fmt.Println(message.Value)
	check(receiver.AcceptMessage(ctx, message))
	check(receiver.Close(ctx))
	check(conn.Close())
}

func check(err error) {
	if err != nil {
		log.Fatal(err)
	}
}
