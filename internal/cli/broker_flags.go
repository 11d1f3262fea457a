package cli

import (
	"errors"
	"fmt"
	"time"

	"github.com/spf13/cobra"

	"busway/internal/amqp"
	"busway/internal/amqp/wire"
	"busway/internal/client"
)

func addURLFlag(cmd *cobra.Command, url *string) {
	cmd.Flags().StringVar(url, "url", "amqp://127.0.0.1:5672", "the engine or broker, as amqp[s]://[user:password@]host:port or host:port")
	addTLSFlags(cmd.Flags())
}

func addTopicFlag(cmd *cobra.Command, topic *bool) {
	cmd.Flags().BoolVar(topic, "topic", false, "mark ADDRESS as a topic, as JMS does; a topic space's name needs no mark")
}

// withAdvice adds the likely fix to a client's error.
func withAdvice(err error) error {
	refusal, refused := errors.AsType[*wire.Error](err)
	_, unconnected := errors.AsType[*client.ConnectError](err)
	switch {
	case errors.Is(err, client.ErrURL):
		return fmt.Errorf("%w: check --url", err)
	case tlsAdvice(err) != nil:
		return tlsAdvice(err)
	case errors.Is(err, amqp.ErrTLSOnly):
		return fmt.Errorf("%w: start --url with amqps://", err)
	case unconnected && !refused:
		return fmt.Errorf("%w: is an engine running there? Start one with `busway run`, or set --url", err)
	case unconnected && refusal.Condition == wire.CondUnauthorizedAccess:
		return fmt.Errorf("%w: log in by putting USER:PASSWORD@ before the host in --url, or with --cert and --key", err)
	}
	return err
}

// checkLimits refuses a --count or --timeout that could never be met.
func checkLimits(cmd *cobra.Command, count int, timeout time.Duration) error {
	switch {
	case count < 1 && cmd.Flags().Changed("count"):
		return fmt.Errorf("--count is %d, and must be at least 1", count)
	case timeout <= 0 && cmd.Flags().Changed("timeout"):
		return fmt.Errorf("--timeout is %s, and must be above 0; leave it out to wait for ever", timeout)
	}
	return nil
}
