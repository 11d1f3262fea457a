package process

import (
	"fmt"
	"math/rand/v2"
	"os"
	"strings"
	"testing"

	"github.com/Azure/go-amqp"

	"busway/test/postgres"
	"busway/test/rig"
)

// onPostgres gives every engine of a bus file the same database.
func onPostgres(busFile string, server *postgres.Server) string {
	store := fmt.Sprintf("store: %q", rig.StoreURL(server))
	return strings.NewReplacer("{address:", "{"+store+", address:", "    address:", "    "+store+"\n    address:").Replace(busFile)
}

func TestOnPostgreSQLConfirmedMessagesArriveOnceAndInOrderThroughKillsCutsAndDatabaseCrashes(t *testing.T) {
	t.Parallel()
	server := rig.Postgres(t)
	r, link := rig.NewProxied(t, onPostgres(rig.TwoBuses(t), server))
	r.StartAll()
	load := startLoad(t, r, course{address: "Q1@Bus2", from: []string{"ME1", "ME1", "ME2", "ME2"}, admins: []string{"ME1", "ME5"}})
	strike := func(cutTowards string, fault func()) {
		load.burstUntil(link.CutAfter(rand.IntN(len(load.producers)*leastSent*bodySize/2), cutTowards))
		fault()
		r.AwaitReadiness("ME1", rig.Serving)
		r.AwaitReadiness("ME5", rig.Serving)
		load.awaitRecovery()
	}
	for range max(*rounds/2, 1) {
		for _, engine := range r.Engines() {
			strike("", func() {
				r.Kill(engine)
				r.Start(engine)
			})
		}
		strike("Bus1", func() {})
		strike("Bus2", func() {})
		strike("", func() {
			server.Crash()
			r.AwaitReadiness("ME1", "503 standby")
			r.AwaitReadiness("ME5", "503 standby")
			check(t, server.Start(t.Context()))
		})
	}
	load.stop()
	t.Log(load.verify(func(*amqp.Message) {}))
	if _, err := os.Stat(r.Data); !os.IsNotExist(err) {
		t.Errorf("an engine has made an embedded store: %v", err)
	}
}

func TestOnPostgreSQLAnAcknowledgedMessageStaysConsumedAfterAKill(t *testing.T) {
	t.Parallel()
	r := start(t, onPostgres(oneEngine, rig.Postgres(t)))
	sendLines(t, r.URL("ME1"), "orders", numbered("order", 10))
	for n := 1; n <= 10; n++ {
		wantLines(t, r.URL("ME1"), "orders", fmt.Sprintln("order", n))
		r.Kill("ME1")
		r.Start("ME1")
		r.AwaitReadiness("ME1", rig.Serving)
	}
	r.AwaitDepth("ME1", "queue:orders:ME1", 0)
}

func TestMessagesFollowAnEngineToPostgreSQLIntoABackupAndBack(t *testing.T) {
	t.Parallel()
	orders := numbered("order", 50) + strings.Repeat("large ", 500_000) + "\n"
	embedded := start(t, oneEngine)
	sendLines(t, embedded.URL("ME1"), "orders", orders)
	embedded.Kill("ME1")

	server := rig.Postgres(t)
	shared := rig.New(t, onPostgres(oneEngine, server))
	shared.Data = embedded.Data
	shared.StartAll()
	backups := []string{t.TempDir(), t.TempDir()}
	for _, backup := range backups {
		rig.Busway(t, "backup", backup, "--admin", shared.Admin("ME1"))
	}
	sendLines(t, shared.URL("ME1"), "orders", "too late\n")

	restore := func(r *rig.Rig, data string, depth int64) {
		t.Helper()
		r.Data = data
		r.StartAll()
		r.AwaitReadiness("ME1", rig.Serving)
		r.AwaitDepth("ME1", "queue:orders:ME1", depth)
		if depth > 0 && receiveLines(t, r.URL("ME1"), "orders", 51) != orders {
			t.Errorf("the messages in %s have changed", data)
		}
		r.Kill("ME1")
	}
	restore(embedded, embedded.Data, 0) // its folder is out of date, and has been set aside
	restore(embedded, backups[0], 51)
	shared.Kill("ME1")
	restore(shared, backups[1], 52) // a store in the database is never overwritten
	check(t, server.Exec(t.Context(), rig.Database, "DROP SCHEMA busway CASCADE"))
	restore(shared, backups[1], 51)
}

func TestAStoreThatIsSetUpWronglyIsReportedWithoutItsPassword(t *testing.T) {
	t.Parallel()
	server := rig.Postgres(t)
	file := onPostgres(oneEngine, server)
	for _, c := range []struct{ right, wrong, want string }{
		{postgres.Password, postgres.Password + "x", "password authentication failed"},
		{"/" + rig.Database + "?", "/none?", `database "none" does not exist`},
		{"/" + rig.Database + "?", "/postgres?", "permission denied"},
		{"sslmode=disable", "sslmode=sometimes", "not a valid PostgreSQL URL"},
		{"sslmode=disable", "sslmode=verify-full&sslrootcert=none.pem", "none.pem"},
	} {
		result := rig.Command{Args: rig.New(t, strings.Replace(file, c.right, c.wrong, 1)).RunArgs("ME1")}.Run(t)
		if wantMentions(t, result.Stderr, "ME1@Shop", c.want); result.Code != 1 || strings.Contains(result.Stderr, postgres.Password) {
			t.Errorf("with %s: exit code %d and %s", c.wrong, result.Code, result.Stderr)
		}
	}

	// A database that is only down is waited for.
	server.Stop()
	r := start(t, file)
	r.AwaitReadiness("ME1", "503 standby: it cannot use its store")
	check(t, server.Start(t.Context()))
	r.AwaitReadiness("ME1", rig.Serving)
	if log := r.AwaitLog("ME1", "connection refused"); strings.Contains(log, postgres.Password) {
		t.Errorf("the log has the password:\n%s", log)
	}
}
