package harness

import "testing"

// Script runs one of the set-up scripts, and returns the path that it prints.
// The runtime under test is hidden from it, since that would displace the libraries of a Python's own TensorFlow.
func Script(t testing.TB, name string, args ...string) string {
	t.Helper()
	return Output(t, "", "env", append([]string{"--unset=LD_LIBRARY_PATH", Root(t, "scripts", name)}, args...)...)
}

// TextPackage returns the folder of the tensorflow-text that fits the default runtime.
func TextPackage(t testing.TB) string {
	t.Helper()
	return PythonPackage(t, "newest", "tensorflow_text")
}

// PythonPackage returns the folder of a package in one of the environments of scripts/python.sh.
func PythonPackage(t testing.TB, environment, name string) string {
	t.Helper()
	const find = "import sysconfig; print(sysconfig.get_path('platlib'))"
	return Output(t, "", Script(t, "python.sh", environment), "-c", find) + "/" + name
}
