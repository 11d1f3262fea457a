package clients

import (
	"bufio"
	"bytes"
	"flag"
	"fmt"
	"io"
	"math/rand/v2"
	"os"
	"os/exec"
	"slices"
	"strconv"
	"strings"
	"testing"

	"busway/internal/admin/api"
	"busway/test/rig"
)

var rounds = flag.Int("rounds", 6, "how many times to kill each of the three engines under the transacted workers")

// A worker may die holding the same message many times, which must not send that to the exception destination.
const moversBus = `bus: Works
engines:
  From: {address: 127.0.0.1:5672, admin: 127.0.0.1:8672}
  To: {address: 127.0.0.1:5673}
  Work: {address: 127.0.0.1:5674}
queues:
  in: {member: From, max-deliveries: 1000, redelivery-delays: 0s}
  out: {member: To}
`

// The work is counted, not timed, so that a slow machine meets each kill in the middle of it too.
const (
	commitsPerKill  = 40
	messagesPerKill = 4 * commitsPerKill // a commit moves three, on average
)

func TestTransactedWorkersMoveEachMessageOnceThroughKills(t *testing.T) {
	t.Parallel()
	needTools(t, "java")
	check(t, compileJava())
	r := rig.New(t, moversBus)
	r.StartAll()
	total := *rounds * len(r.Engines()) * messagesPerKill
	var numbers strings.Builder
	for n := range total {
		fmt.Fprintln(&numbers, n)
	}
	rig.Command{Args: []string{"send", "in", "--url", r.URL("From")}, Stdin: numbers.String()}.Output(t)

	workers, kills := startMovers(t, r.URL("Work"), total), 0
	for range *rounds {
		engines := r.Engines()
		for _, i := range rand.Perm(len(engines)) {
			victims := []string{engines[i]}
			if other := rand.IntN(len(engines)); other != i && rand.IntN(3) == 0 {
				victims = append(victims, engines[other])
			}
			before := 1 + rand.IntN(commitsPerKill/2)
			workers.allow(commitsPerKill)
			workers.await(before)
			for _, engine := range victims {
				r.Kill(engine)
			}
			r.Start(victims...)
			workers.await(commitsPerKill - before)
			kills += len(victims)
		}
	}
	workers.allow(total)
	r.AwaitStatus("From", "every point but the second queue to be empty, with nothing in doubt", func(s api.Status) bool {
		return !slices.ContainsFunc(s.Engines, func(e api.Engine) bool { return e.State != api.StateRunning }) &&
			!slices.ContainsFunc(s.Points, func(p api.Point) bool { return p.ID != "queue:out:To" && p.Depth+p.InDoubt > 0 })
	})
	depth := r.AwaitPoint("From", "queue:out:To", "to have messages", func(p api.Point) bool { return p.Depth > 0 }).Depth

	arrivals := make([][]string, total)
	for line := range strings.Lines(rig.Busway(t, "receive", "out", "--url", r.URL("To"), "--count", fmt.Sprint(depth))) {
		number, _, _ := strings.Cut(line, " ")
		n, err := strconv.Atoi(number)
		check(t, err)
		arrivals[n] = append(arrivals[n], line)
	}
	for n, lines := range arrivals {
		if len(lines) != 1 {
			t.Errorf("message %d arrived %d times:\n%s", n, len(lines), strings.Join(lines, ""))
		}
	}
	t.Logf("%d kills; %d messages moved", kills, total)
}

// movers is a run of the Java class Movers.
type movers struct {
	t       *testing.T
	input   io.Writer
	commits chan bool
}

func startMovers(t *testing.T, url string, messages int) *movers {
	t.Helper()
	libraries, err := os.ReadFile("jms/target/classpath")
	check(t, err)
	cmd := exec.CommandContext(t.Context(), "java", "-XX:TieredStopAtLevel=1", "-Dorg.slf4j.simpleLogger.defaultLogLevel=error",
		"-cp", "jms/target/test-classes"+string(os.PathListSeparator)+string(libraries), "busway.jms.Movers",
		"failover:("+url+")?failover.reconnectDelay=20&failover.useReconnectBackOff=false", "in", "out")
	var log bytes.Buffer
	cmd.Stderr = &log
	input, err := cmd.StdinPipe()
	check(t, err)
	output, err := cmd.StdoutPipe()
	check(t, err)
	check(t, cmd.Start())

	m := &movers{t: t, input: input, commits: make(chan bool, messages)}
	go func() {
		defer close(m.commits)
		for lines := bufio.NewScanner(output); lines.Scan(); {
			m.commits <- true
		}
	}()
	t.Cleanup(func() {
		if err := cmd.Wait(); t.Failed() {
			t.Logf("the workers ended with %v:\n%s", err, &log)
		}
	})
	return m
}

func (m *movers) allow(commits int) {
	m.t.Helper()
	_, err := fmt.Fprintln(m.input, commits)
	check(m.t, err)
}

func (m *movers) await(commits int) {
	m.t.Helper()
	for range commits {
		if !rig.Receive(m.t, "a commit", m.commits) {
			m.t.Fatal("the workers have ended")
		}
	}
}
