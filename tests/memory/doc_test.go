// Package memory tests that no request ends the process. testdata/generate.py writes the models. Each test has a process
// of its own, whose limit is set by Options.MemoryLimit.
package memory
