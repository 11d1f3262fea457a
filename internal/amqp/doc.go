// Package amqp runs AMQP 1.0 connections, sessions and links, in either role,
// over any net.Conn. It owns the handshake, framing, flow control, settlement
// and heartbeats. It must not know what a message contains or what an address
// means, and it never assembles a message from its fragments.
//
// Accept or Connect makes a Conn, and Conn.Serve runs it with two goroutines:
// the caller's, which reads, and one that writes.
//
// # Locking
//
// A Conn has one mutex, and never uses its socket while holding it. Every callback except
// Throttle runs with it held, and never from inside a call that the handler
// made. Methods of Session and Link, and those of Conn that say so, need the
// mutex: call them from a callback or from Conn.Do. They stay safe to call after
// the link, session or connection has ended, and then do nothing.
//
// Section numbers in comments are those of the AMQP 1.0 standard.
package amqp
