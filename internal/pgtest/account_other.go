//go:build !unix

package pgtest

import "os/exec"

func asServerAccount(cmd *exec.Cmd) *exec.Cmd { return cmd }
