package rig

import "github.com/Azure/go-amqp"

// Connect opens a go-amqp connection to an engine, until the test ends.
func (r *Rig) Connect(engine string, options *amqp.ConnOptions) *amqp.Conn {
	r.t.Helper()
	conn, err := amqp.Dial(Context(r.t), r.URL(engine), options)
	if err != nil {
		r.t.Fatalf("cannot connect to %s: %v", engine, err)
	}
	r.t.Cleanup(func() { _ = conn.Close() }) // the test may have killed the engine
	return conn
}

// Session begins a go-amqp session on a connection of its own.
func (r *Rig) Session(engine string) *amqp.Session {
	r.t.Helper()
	session, err := r.Connect(engine, nil).NewSession(Context(r.t), nil)
	if err != nil {
		r.t.Fatalf("cannot begin a session with %s: %v", engine, err)
	}
	return session
}

// Sender attaches a go-amqp sender on a connection of its own.
func (r *Rig) Sender(engine, address string, options *amqp.SenderOptions) *amqp.Sender {
	r.t.Helper()
	sender, err := r.Session(engine).NewSender(Context(r.t), address, options)
	if err != nil {
		r.t.Fatalf("cannot send to %q at %s: %v", address, engine, err)
	}
	return sender
}

// Receiver attaches a go-amqp receiver on a connection of its own.
func (r *Rig) Receiver(engine, address string, options *amqp.ReceiverOptions) *amqp.Receiver {
	r.t.Helper()
	receiver, err := r.Session(engine).NewReceiver(Context(r.t), address, options)
	if err != nil {
		r.t.Fatalf("cannot receive from %q at %s: %v", address, engine, err)
	}
	return receiver
}
