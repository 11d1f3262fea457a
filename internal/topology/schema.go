package topology

import (
	"time"

	"busway/internal/message"
)

var defaultQueue = &Queue{
	MaxDeliveries:    5,
	RedeliveryDelays: []time.Duration{0, time.Second, 5 * time.Second, 30 * time.Second},
	Attributes:       Attributes{message.AssuredPersistent, message.AssuredPersistent, true},
}
