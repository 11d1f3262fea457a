package cli

import (
	"fmt"
	"time"

	"github.com/spf13/cobra"
)

func addURLFlag(cmd *cobra.Command, url *string) {
	cmd.Flags().StringVar(url, "url", "amqp://127.0.0.1:5672", "the engine or broker, as amqp[s]://[user:password@]host:port or host:port")
	addTLSFlags(cmd)
}

func addTopicFlag(cmd *cobra.Command, topic *bool) {
	cmd.Flags().BoolVar(topic, "topic", false, "mark ADDRESS as a topic, as JMS does; a topic space's name needs no mark")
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
