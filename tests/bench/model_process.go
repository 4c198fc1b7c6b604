package main

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"syscall"
)

// An engine is a way to run a whole model.
type engine string

const (
	stockEngine     engine = "stock"
	optimizedEngine engine = "optimized"
	openVINOEngine  engine = "OpenVINO"
	onnxEngine      engine = "ONNX Runtime"
)

// A modelProcess is a worker that runs one model. It speaks JSON, so that it can be in Python.
type modelProcess struct {
	engine engine
	// runtime is as the worker last reported it.
	runtime string
	cmd     *exec.Cmd
	in      io.WriteCloser
	out     *json.Decoder
	stderr  bytes.Buffer
}

// start goes by the variables that scripts/bench.sh sets. The optimised copy is kept in cache.
func (m model) start(e engine, cache string, env ...string) (*modelProcess, error) {
	cmd := exec.Command("/proc/self/exe", "-engine", string(e), m.path("model"))
	switch e {
	case openVINOEngine:
		cmd = peerCommand(e, m.path("model"))
	case onnxEngine:
		cmd = peerCommand(e, filepath.Join(os.Getenv("BENCH_ONNX_MODELS"), m.folder+".onnx"))
	}
	cmd.Env = slices.Concat(os.Environ(), env, []string{
		"XDG_CACHE_HOME=" + cache, "OPBRIDGE_MODE=native", "OPBRIDGE_LIBRARY_PATH=" + filepath.Dir(os.Getenv("OPBRIDGE_TEST_LIBRARY")),
	})
	// A paused worker would not see its input close.
	cmd.SysProcAttr = &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL}
	in, inErr := cmd.StdinPipe()
	out, outErr := cmd.StdoutPipe()
	if err := errors.Join(inErr, outErr); err != nil {
		return nil, err
	}
	p := &modelProcess{engine: e, cmd: cmd, in: in, out: json.NewDecoder(out)}
	cmd.Stderr = &p.stderr
	return p, cmd.Start()
}

func peerCommand(e engine, path string) *exec.Cmd {
	return exec.Command(os.Getenv("BENCH_PEERS_PYTHON"), "tests/bench/peer_worker.py", string(e), path)
}

// ask leaves the worker paused, so that threads which spin as they wait for work take nothing from the next engine.
func (p *modelProcess) ask(req modelRequest) (resp modelResponse, err error) {
	if p.cmd.Process.Signal(syscall.SIGCONT) != nil || json.NewEncoder(p.in).Encode(req) != nil || p.out.Decode(&resp) != nil {
		p.stop()
		return resp, fmt.Errorf("the %s worker ended:\n%s", p.engine, &p.stderr)
	}
	p.runtime = resp.Runtime
	return resp, p.cmd.Process.Signal(syscall.SIGSTOP)
}

// stop lets the worker end by itself, and waits for that. What matters of a failure is on its stderr.
func (p *modelProcess) stop() {
	p.in.Close()
	_ = p.cmd.Process.Signal(syscall.SIGCONT)
	_ = p.cmd.Wait()
}

// residentMB returns the memory that the process has resident.
func (p *modelProcess) residentMB() (int, error) {
	text, err := os.ReadFile(fmt.Sprintf("/proc/%d/statm", p.cmd.Process.Pid))
	if err != nil {
		return 0, err
	}
	var size, pages int
	_, err = fmt.Sscan(string(text), &size, &pages)
	return pages * os.Getpagesize() / 1e6, err
}
