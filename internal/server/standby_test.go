package server_test

import (
	"context"
	"fmt"
	"io"
	"log/slog"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"busway/internal/server"
	"busway/internal/topology"
	"busway/test/pki"
	"busway/test/rig"
)

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// run runs a file's engine as a process of its own would, and returns where it listens and what stops it.
func run(t *testing.T, file, admin string) (listening string, stop func()) {
	t.Helper()
	engines, err := topology.Load([]string{file}, nil)
	if check(t, err); admin != "" {
		engines[0], err = engines[0].AdminOn(admin)
		check(t, err)
	}
	group := &server.Group{World: server.RealWorld(slog.New(slog.NewTextHandler(t.Output(), nil))), DataDir: t.TempDir()}
	ctx, cancel := context.WithCancel(t.Context())
	ready, ended := make(chan string, 1), make(chan error, 1)
	go func() {
		ended <- group.Run(ctx, engines, func(listening []string) { ready <- listening[0] })
		close(ready)
	}()
	stop = sync.OnceFunc(func() {
		cancel()
		check(t, rig.Receive(t, "the engine to stop", ended))
	})
	t.Cleanup(stop)
	return rig.Receive(t, "the engine to be ready", ready), stop
}

func TestProcessesOnOneMachineShareOutTheAddressesAndTakeOverWithTheirLastSoundCertificate(t *testing.T) {
	database, dir := rig.Postgres(t), t.TempDir()
	authority := pki.NewAuthority(dir, "ca")
	authority.Issue("me", "Shop")
	addresses, admin, ownAdmin := []string{rig.FreeAddress(t), rig.FreeAddress(t), rig.FreeAddress(t)}, rig.FreeAddress(t), rig.FreeAddress(t)
	file := filepath.Join(dir, "bus.yaml")
	check(t, os.WriteFile(file, fmt.Appendf(nil, "bus: Shop\ntls: {cert: me.pem, key: me.key}\nengines: {ME1: {address: [%s], admin: %q, store: %q}}\n",
		strings.Join(addresses, ", "), admin, database.URL(rig.Database)), 0o600))

	client := &http.Client{Transport: &http.Transport{TLSClientConfig: authority.Client(), DisableKeepAlives: true}, Timeout: rig.Patience}
	await := func(address, want string) {
		t.Helper()
		var got []byte
		for ctx := rig.Context(t); !strings.HasPrefix(string(got), want); time.Sleep(20 * time.Millisecond) {
			response, err := client.Get("https://" + address + "/readyz")
			if err == nil {
				got, _ = io.ReadAll(response.Body)
				_ = response.Body.Close()
			}
			if ctx.Err() != nil {
				t.Fatalf("%s says %q (%v), want %q", address, got, err, want)
			}
		}
	}
	var stops []func()
	for i, p := range []struct{ admin, role string }{{"", ""}, {ownAdmin, " (standby)"}, {"", " (standby)"}} {
		listening, stop := run(t, file, p.admin)
		if stops = append(stops, stop); listening != "ME1@Shop on "+addresses[i]+p.role {
			t.Fatalf("process %d is %q", i+1, listening)
		}
	}
	await(admin, "ok")
	await(ownAdmin, "standby")

	check(t, os.WriteFile(filepath.Join(dir, "me.pem"), []byte("damaged"), 0o600))
	stops[1]()
	stops[0]()
	await(admin, "ok") // which the third has bound, now that it is free

	database.Crash()
	await(admin, "standby")
	check(t, database.Start(t.Context()))
	await(admin, "ok")
}
