package xlamodule

import (
	"regexp"
	"strings"
)

// FlagsVariable is the environment variable that holds TensorFlow's flags for XLA.
const FlagsVariable = "TF_XLA_FLAGS"

var platformCheckOff = regexp.MustCompile(`--tf_xla_call_module_disabled_checks=\S*\bplatform\b`)

// ChecksPlatform reports whether TensorFlow is sure to refuse a module for another platform, given the value of
// FlagsVariable. A value that does not start with "--" is the name of a file of flags, which may turn the check off.
func ChecksPlatform(flags string) bool {
	flags = strings.TrimSpace(flags)
	return flags == "" || strings.HasPrefix(flags, "--") && !platformCheckOff.MatchString(flags)
}
