//go:build unix

package process

import (
	"syscall"
	"testing"
)

func TestAFrozenEngineGivesItsConsumersMessagesBack(t *testing.T) {
	r := start(t, impatient)
	holdRemotely(t, r)
	r.Notify("ME2", syscall.SIGSTOP)
	wantBackByIdleTimeout(t, r)
}
