package brokers

import (
	"context"
	"log"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
)

// ArtemisVersion is the version of Artemis that is installed.
const ArtemisVersion = "2.40.0"

// StartArtemis installs Artemis if need be, and runs a broker as `artemis create` makes it with the given flags.
// settings go at the end of its core element, or of its address settings if they are such.
func (l *Lab) StartArtemis(ctx context.Context, name string, port int, settings string, flags ...string) (*Broker, error) {
	if err := need("java"); err != nil {
		return nil, err
	}
	home, err := l.Install("artemis-"+ArtemisVersion, func(dir string) error { return l.fetchArtemis(ctx, dir) })
	if err != nil {
		return nil, err
	}
	err = Execute(ctx, nil, filepath.Join(home, "bin", "artemis"), slices.Concat([]string{
		"create", "--silent", "--name", name, "--user", "bench", "--password", "bench", "--allow-anonymous",
		"--host", loopback, "--default-port", strconv.Itoa(port), "--no-web",
		"--no-amqp-acceptor", "--no-hornetq-acceptor", "--no-mqtt-acceptor", "--no-stomp-acceptor", // the default one speaks all
	}, flags, []string{l.Path(name)})...)
	if err != nil {
		return nil, err
	}
	file := filepath.Join(name, "etc", "broker.xml")
	made, err := os.ReadFile(l.Path(file))
	if err != nil {
		return nil, err
	}
	if !strings.Contains(string(made), "<journal-type>ASYNCIO") && !slices.Contains(flags, "--nio") {
		log.Print("Artemis found no libaio, and will use its NIO journal, which may be slower")
	}
	end := "</core>"
	if strings.HasPrefix(strings.TrimSpace(settings), "<address-setting ") {
		end = "</address-settings>"
	}
	if err := l.Write(file, strings.Replace(string(made), end, settings+end, 1)); err != nil {
		return nil, err
	}
	return startBroker(ctx, func(ctx context.Context) (*Server, error) {
		return l.Launch(ctx, name, "Server is now active", nil, l.Path(name, "bin", "artemis"), "run")
	})
}

func (l *Lab) fetchArtemis(ctx context.Context, dir string) error {
	if err := need("mvn", "tar"); err != nil {
		return err
	}
	err := Execute(ctx, nil, "mvn", "--batch-mode", "--quiet", "dependency:copy", "-DoutputDirectory="+l.dir,
		"-Dartifact=org.apache.activemq:apache-artemis:"+ArtemisVersion+":tar.gz:bin")
	if err != nil {
		return err
	}
	if err := os.Mkdir(dir, 0o755); err != nil {
		return err
	}
	archive := l.Path("apache-artemis-" + ArtemisVersion + "-bin.tar.gz")
	return Execute(ctx, nil, "tar", "-xzf", archive, "-C", dir, "--strip-components=1")
}
