package engine

import (
	"github.com/dustin/go-humanize"

	"busway/internal/list"
	"busway/internal/stream"
)

// diskReserve is the free space at which producers are held back. What is left lets the store compact, and
// consumers and links drain it. A disk that is smaller than twice this keeps half.
const diskReserve = 256 << 20

type diskState struct {
	diskFree uint64
	leaving  bool
}

// Leave has an engine that is about to stop for good take no more messages. That is what a full disk does too.
func (e *Engine) Leave() {
	e.leaving = true
	e.set.SetDisk(list.DiskCritical)
}

// diskObstacle says why the engine takes nothing while its lists say DiskLow.
func (e *Engine) diskObstacle() stream.Obstacle {
	if e.leaving {
		return obstaclef(Held, "%s is leaving its bus", e.name)
	}
	return obstaclef(DiskLow, "the disk of %s is nearly full", e.name)
}

// checkDisk must be called outside Do.
func (e *Engine) checkDisk() error {
	free, total, err := e.Store.Space()
	if err != nil {
		return err
	}
	reserve := min(diskReserve, total/2)
	level := list.DiskRoomy
	if free < reserve/2 {
		level = list.DiskCritical
	} else if free < reserve {
		level = list.DiskLow
	}
	var was list.DiskLevel
	e.Do(func() {
		was, e.diskFree = e.set.Disk(), free
		if e.leaving {
			level = was
		}
		e.set.SetDisk(level)
	})
	if was == list.DiskRoomy && level != was {
		e.Log.Warn("the disk is nearly full: producers and links are held back until it has room",
			"free", humanize.IBytes(free), "needed", humanize.IBytes(reserve))
	} else if level == list.DiskRoomy && level != was {
		e.Log.Info("the disk has room again")
	}
	return nil
}
