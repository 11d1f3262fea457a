package main

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"net"
	"sync"
	"time"

	"github.com/cockroachdb/pebble/v2/vfs"
)

// studyMachine measures what no broker can pass: the disk and loopback, with nothing in between.
func studyMachine(ctx context.Context, l *lab, p plan) (string, error) {
	lines := [][]string{{"work", "each", "MB/s"}}
	for _, probe := range []struct {
		title string
		size  int
		open  func(*lab) (step func([]byte) error, closer io.Closer, err error)
	}{
		{"writing and syncing 1 KiB, over what was written before", 1 << 10, overwriting},
		{"writing and syncing 2 MiB, likewise", 2 << 20, overwriting},
		{"1 KiB over loopback, and a byte back", 1 << 10, exchanging},
		{"2 MiB over loopback, and a byte back", 2 << 20, exchanging},
	} {
		step, closer, err := probe.open(l)
		if err != nil {
			return "", err
		}
		data, count, start := make([]byte, probe.size), 0, time.Now()
		_, _ = rand.Read(data) // never fails
		for ; err == nil && time.Since(start) < p.duration; count++ {
			err = cmp.Or(step(data), ctx.Err())
		}
		each := time.Since(start) / time.Duration(max(count, 1))
		if err := errors.Join(err, closer.Close()); err != nil {
			return "", err
		}
		lines = append(lines, []string{probe.title, fmt.Sprintf("%d us", each.Microseconds()), grouped(float64(probe.size) / each.Seconds() / 1e6)})
	}
	return table(lines), nil
}

// overwriting spares the file system its own bookkeeping, as a log that is used again does.
func overwriting(l *lab) (func([]byte) error, io.Closer, error) {
	const size = 64 << 20
	f, err := vfs.Default.Create(l.Path("probe"), vfs.WriteCategoryUnspecified)
	if err != nil {
		return nil, nil, err
	}
	for at := 0; at < size && err == nil; at += 4096 { // large writes would make large pages, each of which is written whole
		_, err = f.Write(make([]byte, 4096))
	}
	var at int64
	return func(data []byte) error {
		_, err := f.WriteAt(data, at%size)
		at += int64(len(data))
		return cmp.Or(err, f.SyncData())
	}, f, cmp.Or(err, f.Sync())
}

func exchanging(*lab) (func([]byte) error, io.Closer, error) {
	listener, err := net.Listen("tcp", hostPort(0))
	if err != nil {
		return nil, nil, err
	}
	defer func() { _ = listener.Close() }()
	near, err := net.Dial("tcp", listener.Addr().String())
	if err != nil {
		return nil, nil, err
	}
	far, err := listener.Accept()
	var answering sync.Once
	return func(data []byte) error {
		answering.Do(func() { go answerEach(far, len(data)) })
		if _, err := near.Write(data); err != nil {
			return err
		}
		_, err := near.Read(make([]byte, 1))
		return err
	}, near, err
}

func answerEach(socket net.Conn, size int) {
	defer func() { _ = socket.Close() }()
	for data, err := make([]byte, size), error(nil); err == nil; {
		if _, err = io.ReadFull(socket, data); err == nil {
			_, err = socket.Write(data[:1])
		}
	}
}
