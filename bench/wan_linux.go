package main

import (
	"bytes"
	"cmp"
	"context"
	"encoding/binary"
	"fmt"
	"os"
	"os/exec"
	"strings"
	"sync/atomic"
	"time"

	"golang.org/x/sys/unix"

	"busway/internal/load"
)

// The buses share a network namespace that has nothing else. A dials the far address, and a relay turns each packet round
// after a delay, so that B sees it come from there. The kernel's TCP meets the whole round trip.
const (
	wanNear, wanFar = "10.0.0.1", "10.0.0.2"
	wanRoundTrip    = 200 * time.Millisecond
	wanInside       = "BENCH_IN_OWN_NETWORK"
	wanFile         = `
bus: Near
engines: {A: {address: "$A"}}
foreign-buses: {Far: {link: {gateway: A, remote: "` + wanFar + `:5672"}}}
---
bus: Far
insecure: true
engines: {B: {address: "` + wanNear + `:5672"}}
queues: {` + inboundQueue + `: {}}
foreign-buses: {Near: {link: {gateway: B}}}
`
)

func studyWAN(ctx context.Context, l *lab, p plan) (string, error) {
	if os.Getenv(wanInside) == "" {
		return rerunInOwnNetwork(ctx, p)
	}
	tun, err := openTunnel(ctx)
	if err != nil {
		return "", err
	}
	defer func() { _ = tun.Close() }()
	var bytesPerSecond atomic.Int64
	bytesPerSecond.Store(1e6)
	go relay(tun, &bytesPerSecond)
	s, err := siteOf(ctx, l, "wan", wanFile)
	if err != nil {
		return "", err
	}
	driver := load.AMQP{URL: s.address("A"), Address: inboundQueue + "@Far", ReceiveURL: wanNear + ":5672", ReceiveAddress: inboundQueue}
	lines := [][]string{{"on offer", "msg/s", "bodies, Mbit/s", "share"}}
	for _, megabits := range []int64{10, 100, 200, 400} {
		bytesPerSecond.Store(megabits * 1e6 / 8)
		if err := s.start(ctx, "B", "A"); err != nil {
			return "", err
		}
		w, result := pipelined(oneLink), load.Result{}
		for _, seconds := range []float64{2 * p.duration.Seconds(), 12 * p.duration.Seconds()} { // the first has TCP find its pace
			if result, err = load.Run(ctx, driver, w.options(int(seconds*float64(min(bytesPerSecond.Load(), 25e6)))/w.size)); err != nil {
				return "", err
			}
		}
		carried := result.Rate * float64(w.size) * 8 / 1e6
		lines = append(lines, []string{fmt.Sprint(megabits, " Mbit/s"), grouped(result.Rate), fmt.Sprintf("%.1f", carried), fmt.Sprintf("%.0f%%", 100*carried/float64(megabits))})
		s.kill("A")
		s.kill("B")
	}
	return table(lines), nil
}

func rerunInOwnNetwork(ctx context.Context, p plan) (string, error) {
	self, err := os.Executable()
	if err != nil {
		return "", err
	}
	cmd := exec.CommandContext(ctx, "unshare", "--map-root-user", "--net", self, "--rows", "wan", "--data", p.data, "--duration", p.duration.String())
	cmd.Env, cmd.Stderr = append(os.Environ(), wanInside+"=1"), os.Stderr
	cmd.Cancel = func() error { return cmd.Process.Signal(os.Interrupt) }
	output, err := cmd.Output()
	return string(output[max(bytes.IndexByte(output, '|'), 0):]), err
}

func openTunnel(ctx context.Context) (*os.File, error) {
	fd, err := unix.Open("/dev/net/tun", unix.O_RDWR|unix.O_NONBLOCK|unix.O_CLOEXEC, 0)
	if err != nil {
		return nil, err
	}
	request, _ := unix.NewIfreq("wan") // the name is short enough
	request.SetUint16(unix.IFF_TUN | unix.IFF_NO_PI)
	err = unix.IoctlIfreq(fd, unix.TUNSETIFF, request)
	for _, step := range []string{"link set lo up", "address add " + wanNear + " peer " + wanFar + " dev wan", "link set wan up txqueuelen 10000"} {
		err = cmp.Or(err, execute(ctx, nil, "ip", strings.Fields(step)...))
	}
	return os.NewFile(uintptr(fd), "wan"), err
}

type packet struct {
	data []byte
	due  time.Time
}

// relay is a line each way, with room for one round trip of packets to wait. It ends when the tunnel is closed.
func relay(tun *os.File, bytesPerSecond *atomic.Int64) {
	var lines [2]chan packet
	var free [2]time.Time
	for i := range lines {
		lines[i] = make(chan packet, 1<<16)
		defer close(lines[i])
		go func() {
			for p := range lines[i] {
				time.Sleep(time.Until(p.due))
				_, _ = tun.Write(p.data) // a network may lose it
			}
		}()
	}
	for {
		data := make([]byte, 1500)
		n, err := tun.Read(data)
		if err != nil {
			return
		}
		now, way := time.Now(), 0
		if binary.BigEndian.Uint16(data[22:]) == 5672 { // TCP's destination port
			way = 1
		}
		if data[0]>>4 != 4 || free[way].Sub(now) > wanRoundTrip {
			continue
		} else if free[way].Before(now) {
			free[way] = now
		}
		free[way] = free[way].Add(time.Duration(int64(n) * int64(time.Second) / bytesPerSecond.Load()))
		data[15], data[19] = data[19], data[15] // the addresses differ only there, and no checksum minds their order
		lines[way] <- packet{data[:n], free[way].Add(wanRoundTrip / 2)}
	}
}
