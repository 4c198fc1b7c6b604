package abi

import (
	"testing"

	"github.com/stretchr/testify/require"
)

func TestNoRemedyInstallsAPackageThatOurOpsStandInFor(t *testing.T) {
	ours := map[string]bool{"tensorflow-addons": true, "tensorflow-text": true, "tensorflow-decision-forests": true, "ydf-tf": true}
	for _, name := range KnownPackages() {
		for _, tf := range TestedRuntimes() {
			lib, rt := &Library{Package: &Package{Name: name}}, Runtime{Version: tf}
			for _, remedy := range []string{packageRemedy(name, rt), linkRemedy(lib, rt, true)} {
				if ours[name] {
					require.Contains(t, remedy, "opbridge provides its ops itself", name)
					require.NotContains(t, remedy, "opbridge install", name)
				} else {
					require.Contains(t, remedy, "opbridge install "+name)
				}
			}
		}
	}
}
