// Package wire reads and writes what IBM MQ's message channels transmit: segments, and the headers of a message. It
// does no I/O, and knows nothing of the order in which things are said.
//
// IBM does not publish the channel protocol. docs/mq-links.md says which parts of it are inferred.
package wire
