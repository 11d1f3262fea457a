package brokers

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"
)

// RabbitVersion is the version of RabbitMQ that is installed.
const RabbitVersion = "4.2.5"

const (
	rabbitSettings = `
listeners.tcp.1 = %s
definitions.import_backend = local_filesystem
definitions.local.path = %s
log.console = true
log.file = false
%s
`
	rabbitDefinitions = `{
  "vhosts": [{"name": "/"}],
  "users": [{"name": "guest", "password": "guest", "tags": []}],
  "permissions": [{"user": "guest", "vhost": "/", "configure": ".*", "read": ".*", "write": ".*"}],
  "queues": [%s],
  "exchanges": [%s],
  "bindings": [%s],
  "parameters": [%s]
}`
)

// A RabbitNode is what a node is set up with. Its user is guest, with that password.
type RabbitNode struct {
	Queues, Exchanges, Bindings, Parameters []string // each in JSON
	Plugins                                 string   // separated by commas
	Settings                                string   // more lines of rabbitmq.conf
}

// RabbitQueue defines a durable queue. arguments are the members of a JSON object.
func RabbitQueue(name, arguments string) string {
	return fmt.Sprintf(`{"name": %q, "vhost": "/", "durable": true, "auto_delete": false, "arguments": {%s}}`, name, arguments)
}

// A Rabbit starts RabbitMQ nodes.
type Rabbit struct {
	lab    *Lab
	bin    string
	erlang []string
}

// Rabbit installs RabbitMQ if need be, and starts what its nodes share.
func (l *Lab) Rabbit(ctx context.Context) (*Rabbit, error) {
	home, err := l.Install("rabbitmq-"+RabbitVersion, func(dir string) error {
		if err := need("micromamba"); err != nil {
			return err
		}
		return Execute(ctx, nil, "micromamba", "create", "--yes", "--quiet", "--prefix", dir,
			"--channel", "conda-forge", "rabbitmq-server="+RabbitVersion)
	})
	if err != nil {
		return nil, err
	}
	ports, err := l.FreePorts(1)
	if err != nil {
		return nil, err
	}
	r := &Rabbit{lab: l, bin: filepath.Join(home, "bin")}
	r.erlang = []string{
		"PATH=" + r.bin + string(os.PathListSeparator) + os.Getenv("PATH"),
		"HOME=" + l.dir, // for the cookie
		"ERL_EPMD_ADDRESS=" + loopback,
		"ERL_EPMD_PORT=" + strconv.Itoa(ports[0]),
		"ERL_FLAGS=-start_epmd false -kernel inet_dist_use_interface {127,0,0,1}",
	}
	// Left to itself, Erlang would start its port mapper as a daemon, which would outlive the lab.
	_, err = l.Launch(ctx, "epmd", "epmd running", r.erlang, filepath.Join(r.bin, "epmd"), "-d")
	return r, err
}

// Start starts a node that serves AMQP on a port.
func (r *Rabbit) Start(ctx context.Context, name string, port int, n RabbitNode) (*Broker, error) {
	l, list := r.lab, func(items []string) string { return strings.Join(items, ",") }
	ports, err := l.FreePorts(1)
	err = errors.Join(err,
		l.Write(name+"/rabbitmq.conf", fmt.Sprintf(rabbitSettings, HostPort(port), l.Path(name, "definitions.json"), n.Settings)),
		l.Write(name+"/definitions.json", fmt.Sprintf(rabbitDefinitions, list(n.Queues), list(n.Exchanges), list(n.Bindings), list(n.Parameters))),
		l.Write(name+"/plugins", "["+n.Plugins+"]."))
	if err != nil {
		return nil, err
	}
	env := append([]string{
		"RABBITMQ_NODENAME=" + name + "@localhost",
		"RABBITMQ_DIST_PORT=" + strconv.Itoa(ports[0]),
		"RABBITMQ_CONFIG_FILE=" + l.Path(name, "rabbitmq.conf"),
		"RABBITMQ_ENABLED_PLUGINS_FILE=" + l.Path(name, "plugins"),
		"RABBITMQ_MNESIA_BASE=" + l.Path(name, "data"),
		"RABBITMQ_LOG_BASE=" + l.Path(name, "log"),
	}, r.erlang...)
	return startBroker(ctx, func(ctx context.Context) (*Server, error) {
		return l.Launch(ctx, name, "Server startup complete", env, filepath.Join(r.bin, "rabbitmq-server"))
	})
}
