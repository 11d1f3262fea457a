package rig

import (
	"fmt"
	"os"
	"strings"
)

// Resident returns the bytes of memory that an engine's process has now, and the most that it has had. It needs Linux.
func (r *Rig) Resident(engine string) (now, peak int64) {
	r.t.Helper()
	status, err := os.ReadFile(fmt.Sprintf("/proc/%d/status", r.running[engine].cmd.Process.Pid))
	for field, value := range map[string]*int64{"VmRSS:": &now, "VmHWM:": &peak} {
		if _, rest, _ := strings.Cut(string(status), field); err == nil {
			_, err = fmt.Sscan(rest, value)
		}
	}
	if err != nil {
		r.t.Fatalf("cannot tell the memory of %s, which may have ended: %v", engine, err)
	}
	return now << 10, peak << 10
}
