package main

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"log"
	"path/filepath"
	"syscall"
	"time"

	"github.com/dustin/go-humanize"

	"busway/internal/load"
)

// studyBacklog builds a backlog on engine A, kills and restarts the engine, and drains it. A transmitter's backlog
// builds up because B is not started until then.
func studyBacklog(ctx context.Context, l *lab, p plan) (string, error) {
	o := load.Defaults()
	o.Count, o.MessageIDs = int(p.backlog/uint64(o.Size)), true
	rest := time.Duration(p.rounds) * p.duration
	lines := [][]string{
		{humanize.Bytes(p.backlog) + ", " + grouped(float64(o.Count)) + " messages"},
		{"building, msg/s"}, {"peak memory, building"}, {"store, full"}, {"from kill -9 to ready"},
		{"draining, msg/s"}, {"peak memory, restarting and draining"}, {fmt.Sprintf("store, %s after", rest)},
	}
	for _, v := range []variant{{"queue", pipelined(oneEngine)}, {"transmitter", pipelined(oneLink)}} {
		log.Printf("backlog: on a %s", v.title)
		s, err := newSite(ctx, l, "backlog-"+v.title, v.workload.route == oneLink)
		if err != nil {
			return "", err
		}
		figures, err := s.backlog(ctx, v.workload.route, o, rest)
		if s.remove(); err != nil {
			return "", fmt.Errorf("on a %s: %w", v.title, err)
		}
		for i, figure := range append([]string{v.title}, figures...) {
			lines[i] = append(lines[i], figure)
		}
	}
	return table(lines), nil
}

func (s *site) backlog(ctx context.Context, r route, o load.Options, rest time.Duration) ([]string, error) {
	if err := s.start(ctx, "A"); err != nil {
		return nil, err
	}
	syscall.Sync()
	o.SendOnly = true
	built, err := load.Run(ctx, s.drivers()[r], o)
	if err != nil {
		return nil, fmt.Errorf("building: %w", err)
	}
	store := s.lab.Path(s.name, "data", "Near", "A")
	figures := []string{grouped(built.Rate), s.running["A"].peakMemory(), folderSize(store)}

	killed := time.Now()
	s.kill("A")
	if err := s.start(ctx, "A"); err != nil {
		return nil, err
	}
	figures = append(figures, time.Since(killed).Round(10*time.Millisecond).String())

	if err := s.start(ctx, enginesFor[r]...); err != nil {
		return nil, err
	}
	o.SendOnly, o.ReceiveOnly = false, true
	drained, err := load.Run(ctx, s.drivers()[r], o)
	if err != nil {
		return nil, fmt.Errorf("draining: %w", err)
	}
	err = pause(ctx, rest)
	return append(figures, grouped(drained.Rate), s.running["A"].peakMemory(), folderSize(store)), err
}

func folderSize(dir string) string {
	var size uint64
	err := filepath.Walk(dir, func(path string, info fs.FileInfo, err error) error {
		if err == nil {
			size += uint64(info.Size())
		} else if path != dir && errors.Is(err, fs.ErrNotExist) {
			return nil // a running store deletes files
		}
		return err
	})
	if err != nil {
		return "unknown"
	}
	return humanize.IBytes(size)
}
