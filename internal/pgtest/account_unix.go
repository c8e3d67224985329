//go:build unix

package pgtest

import (
	"os/exec"
	"syscall"
)

func asServerAccount(cmd *exec.Cmd) *exec.Cmd {
	if owner := serverAccount(); owner != nil {
		cmd.Dir = "/"
		cmd.SysProcAttr = &syscall.SysProcAttr{Credential: &syscall.Credential{Uid: owner.UID, Gid: owner.GID}}
	}
	return cmd
}
