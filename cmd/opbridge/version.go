package main

import (
	"fmt"
	"runtime"
	"runtime/debug"

	"github.com/opbridge-go/opbridge/cops"
)

// version describes this build. Go records the module's version, from its tag or
// commit. The kernels' hash is the one that a library must carry to not be stale.
func version() string {
	module := "(unknown)"
	if info, ok := debug.ReadBuildInfo(); ok {
		module = info.Main.Version
	}
	return fmt.Sprintf("%s (kernels %s, %s, %s/%s)", module, cops.SourceHash(), runtime.Version(), runtime.GOOS, runtime.GOARCH)
}
