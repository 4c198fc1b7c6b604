//go:build slow

package trial

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/opbridge-go/opbridge/tests/internal/harness"
)

// noExecutableStack has an older glibc fail as 2.41 does, by refusing it the call that it makes for such a stack.
const noExecutableStack = `
	#include <errno.h>
	#include <linux/filter.h>
	#include <linux/seccomp.h>
	#include <stddef.h>
	#include <stdlib.h>
	#include <sys/mman.h>
	#include <sys/prctl.h>
	#include <sys/syscall.h>
	__attribute__((constructor)) static void forbid(void) {
		struct sock_filter filter[] = {
			BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
			BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_mprotect, 0, 3),
			BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, args[2])),
			BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, PROT_READ | PROT_WRITE | PROT_EXEC | PROT_GROWSDOWN, 0, 1),
			BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ERRNO | EINVAL),
			BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
		};
		struct sock_fprog program = {sizeof filter / sizeof *filter, filter};
		if (prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) || prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &program)) abort();
	}`

func TestALibraryThatAsksForAnExecutableStack(t *testing.T) {
	const asks = "-Wl,-z,execstack,--no-warn-execstack"
	preload := "LD_PRELOAD=" + harness.Compile(t, t.TempDir()+"/forbid.so", noExecutableStack)
	requireRemedy := func(result harness.Result, file string) {
		require.Equal(t, 1, result.Code, result)
		require.Contains(t, result.Stderr, "glibc refuses to dlopen from 2.41")
		require.Contains(t, result.Stderr, "patchelf --clear-execstack '"+file+"'")
	}

	prefix := t.TempDir()
	runtime := harness.Compile(t, prefix+"/lib/libtensorflow.so.2", "int TF_NewGraph;", asks)
	requireRemedy(harness.Command(t, []string{preload, "OPBRIDGE_TF=" + prefix}, "doctor"), runtime)

	dir := t.TempDir()
	library := harness.OpLibrary(t, dir+"/op.so", harness.Needing(t, dir, "libold.so", "int old;", asks)...)
	// The runtime under test may ask for such a stack itself, and the default one does not.
	env := []string{preload, "LD_LIBRARY_PATH=", "OPBRIDGE_TF=" + harness.Script(t, "runtime.sh", "default")}
	for _, trial := range []string{"", "off"} {
		requireRemedy(harness.Command(t, append(env, "OPBRIDGE_TRIAL="+trial), "inspect", library), dir+"/libold.so")
	}
}
